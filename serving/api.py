"""The HTTP interface: forms in, pictures out, and errors that name their field."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, File, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from inkmill.errors import InkmillError, suggest
from inkmill.pipelines import latents, options
from serving.routes import Served


class IllustrateForm(BaseModel, extra="forbid"):
    photo: UploadFile
    seed: int | None = None
    reference: UploadFile | None = None
    style: str | None = None
    latent: UploadFile | None = None
    strength: float = 1
    detail: int | None = None
    domain: int = 0


class GenerateForm(BaseModel, extra="forbid"):
    seed: int = 0
    sketch: UploadFile | None = None
    colors: UploadFile | None = None
    image: UploadFile | None = None
    latent: UploadFile | None = None
    truncation: float = 1
    steps: int = 0
    objective: options.Objective | None = None
    start: options.Start = "encoder"


class EncodeForm(BaseModel, extra="forbid"):
    image: UploadFile | None = None
    sketch: UploadFile | None = None
    colors: UploadFile | None = None
    domain: int = 0


_FORMS: dict[str, type[BaseModel]] = {"illustrate": IllustrateForm, "generate": GenerateForm, "encode": EncodeForm}
_FILES = ("photo", "reference", "latent", "image", "sketch", "colors")


class UnknownModel(InkmillError):
    pass


def _problem(status: int, message: str, field: str | None) -> JSONResponse:
    return JSONResponse({"error": f"{field}: {message}" if field else message, "field": field}, status)


async def _fields(request: Request, form: BaseModel) -> dict[str, Any]:
    """The form as the pipeline's keyword arguments."""
    sent = await request.form()
    if repeated := [name for name in sent if len(sent.getlist(name)) > 1]:
        raise InkmillError("it was sent more than once; send one a request", repeated[0])
    return {name: await value.read() if hasattr(value, "read") else value for name, value in form}


def build_api(models: Mapping[str, Served]) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from another host.
    api = FastAPI(title="Inkmill", version=version("inkmill"), docs_url=None, redoc_url=None)

    async def ask(name: str, action: str, fields: dict[str, Any], media_type: str) -> Response:
        if name not in models:
            raise UnknownModel(f"no model is served as {name!r}; {suggest(name, models)}", "model")
        answer, described = await models[name].answer(action, fields), await models[name].describe()
        return Response(answer, media_type=media_type, headers={"X-Inkmill-Model-Version": described["version"]})

    @api.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        return {"models": [await model.describe() for model in models.values()]}

    @api.get("/healthz")
    async def health() -> dict[str, str]:
        """200 once every model answers."""
        for model in models.values():
            await model.check()
        return {"status": "ok"}

    @api.post("/v1/models/{name}/illustrate", response_class=Response)
    async def illustrate(name: str, request: Request, form: Annotated[IllustrateForm, File()]) -> Response:
        """The photo redrawn, as a PNG."""
        fields = await _fields(request, form)
        styles = {key: fields[key] for key in ("reference", "style", "latent")}
        options.check_illustrate(strength=form.strength, detail=form.detail, seed=form.seed, **styles)
        if form.latent:
            fields["latent"] = latents.from_npy(fields["latent"])
        reply = await ask(name, "illustrate", fields, "image/png")
        if all(value is None for value in styles.values()):
            reply.headers["X-Inkmill-Seed"] = str(form.seed or 0)
        return reply

    @api.post("/v1/models/{name}/generate", response_class=Response)
    async def generate(name: str, request: Request, form: Annotated[GenerateForm, File()]) -> Response:
        """A character, as a PNG."""
        fields = await _fields(request, form)
        options.check_generate(**fields)
        if form.latent:
            fields["latent"] = latents.from_npy(fields["latent"])
        reply = await ask(name, "generate", fields, "image/png")
        reply.headers["X-Inkmill-Seed"] = str(form.seed)
        return reply

    @api.post("/v1/models/{name}/encode", response_class=Response)
    async def encode(name: str, request: Request, form: Annotated[EncodeForm, File()]) -> Response:
        """An illustrator's style code or a character's w+, as a .npy file to send back as `latent`."""
        return await ask(name, "encode", await _fields(request, form), "application/octet-stream")

    @api.exception_handler(InkmillError)
    async def mistake(_: Request, error: InkmillError) -> JSONResponse:
        return _problem(404 if isinstance(error, UnknownModel) else 422, str(error), error.field)

    @api.exception_handler(RequestValidationError)
    async def bad_field(request: Request, error: RequestValidationError) -> JSONResponse:
        first = min(
            error.errors(), key=lambda found: found["type"] != "extra_forbidden"
        )  # A misspelling explains most.
        field = str(first["loc"][1]) if len(first["loc"]) > 1 else None
        form = _FORMS[request.url.path.rpartition("/")[2]]
        if first["type"] == "extra_forbidden":
            return _problem(422, f"unknown field; {suggest(str(field), form.model_fields)}", field)
        if field in _FILES:
            return _problem(422, f"send it as a file in a multipart form, as in curl -F {field}=@FILE", field)
        return _problem(422, first["msg"], field)

    @api.exception_handler(HTTPException)
    async def bad_request(_: Request, error: HTTPException) -> JSONResponse:
        return _problem(error.status_code, error.detail, None)

    return api
