"""The whole HTTP application: the models' endpoints, the operator's, the pages, and what every request passes."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response, Security
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp

from inkmill import images
from inkmill.protocol import KEY_VARIABLE, MAX_BODY_MEGABYTES, Problem
from inkmill.version import __version__
from serving.admission import Admission
from serving.api import model_routes
from serving.catalogue import Catalogue
from serving.crew import Crew
from serving.forms import FILES, Health, Models
from serving.guard import Guard
from serving.meters import Meters
from serving.problems import Refusal, explain_failures
from serving.status import Status

_STUDIO = Path(__file__).with_name("studio")
_ABOUT = f"""Requests are multipart forms, of up to {MAX_BODY_MEGABYTES} MB. A picture is always an uploaded file,
of up to {images.MAX_PIXELS // 10**6} megapixels. Every reply has an `X-Request-ID`. The [studio](./) needs no code."""
_GUARDED: dict[int | str, dict[str, Any]] = {
    401: {"description": "The server has an API key, and this request does not.", "model": Problem},
    403: {"description": "The request came from another site's page.", "model": Problem},
}


def build_app(catalogue: Catalogue, crew: Crew, admission: Admission, key: str | None) -> ASGIApp:
    app = FastAPIOffline(
        title="Inkmill",
        version=__version__,
        description=_ABOUT,
        redoc_url=None,
        openapi_tags=[{"name": "Drawing"}, {"name": "Operating"}],
        redirect_slashes=False,
        form_limits={"max_files": 2 * len(FILES), "max_fields": 64},
    )
    status, meters = Status(), Meters(catalogue, admission)
    # This only tells `/docs` of the key. The guard has checked it before any upload is read.
    bearer = Security(HTTPBearer(auto_error=False, description=f"The server's {KEY_VARIABLE}."))
    private = APIRouter(dependencies=[bearer] if key else [], responses=_GUARDED)

    @private.get("/v1/models", tags=["Drawing"], response_model=Models, response_model_exclude_unset=True)
    async def list_models() -> Any:
        """The models that are served, with what each one reads."""
        return {"models": [entry.described for entry in catalogue.entries.values()]}

    @private.get(
        "/metrics", tags=["Operating"], response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    async def metrics() -> Response:
        """Counts, times, the queue, replicas and versions, for Prometheus."""
        return Response(meters.exposition(await status.running()), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz", tags=["Operating"], responses={503: {"description": "Not ready.", "model": Problem}})
    async def readiness() -> Health:
        """200 once every model answers. Send requests only to a server that is ready."""
        if admission.draining:
            raise Refusal(503, "the server is stopping")
        running = await status.running()
        if len(catalogue.entries) < len(catalogue.offers) or not all(running.get(part) for part in crew.handles):
            raise Refusal(503, "a replica or a model is not running yet")
        return Health()

    @app.get("/livez", tags=["Operating"])
    async def liveness() -> Health:
        """200 while the server answers at all. Restart only a server that does not."""
        return Health()

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def studio() -> Response:
        return FileResponse(_STUDIO / "index.html")

    @app.get("/studio/sample.png", include_in_schema=False)
    async def sample_photo() -> Response:
        """Rachel Michetti's cup of coffee (CC0), which comes with scikit-image."""
        package = find_spec("skimage")
        assert package and package.origin
        return FileResponse(Path(package.origin).with_name("data") / "coffee.png")

    private.include_router(model_routes(catalogue, crew, admission))
    app.include_router(private)
    app.mount("/studio", StaticFiles(directory=_STUDIO))
    explain_failures(app)
    return meters.around(Guard(admission.around(app), key))
