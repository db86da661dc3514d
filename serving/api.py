"""The models' endpoints: forms in, pictures out."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Path, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from inkmill.errors import InkmillError
from inkmill.pipelines import latents, options
from inkmill.protocol import MAX_BODY_MEGABYTES, SEED_HEADER, VERSION_HEADER, Problem, Progress
from serving import forms, jobs
from serving.admission import Admission
from serving.catalogue import Catalogue, Entry
from serving.crew import Crew
from serving.problems import Refusal, refusal_for

_PNG, _NPY, _LINES = "image/png", "application/octet-stream", "application/x-ndjson"
_FORM_TYPES = ("multipart/form-data", "application/x-www-form-urlencoded")
_STYLES = ("reference", "style", "latent")
_USES = {
    "illustrator": "this model is an illustrator; post to its illustrate endpoint",
    "characters": "this model draws characters; post to its generate endpoint",
}
_PROBLEMS = {
    400: "The form cannot be read.",
    404: "No model is served under this name.",
    408: "The upload stood still.",
    413: f"The request is over {MAX_BODY_MEGABYTES} MB.",
    415: "The body is not a form.",
    422: "A field or an upload is wrong.",
    429: "The queue is full. Wait for `Retry-After` seconds.",
    503: "The server is stopping, or a replica has ended. Wait for `Retry-After` seconds.",
}

Name = Annotated[str, Path(description="A model's name, from `/v1/models`.")]


def _documented(media_type: str, meaning: str, model: type[BaseModel] | None = None) -> dict[str, Any]:
    headers = {VERSION_HEADER: "The version that drew.", SEED_HEADER: "The seed, where one took part."}
    success = {
        "description": meaning,
        "content": {
            media_type: {"schema": model.model_json_schema() if model else {"type": "string", "format": "binary"}}
        },
        "headers": {name: {"description": text, "schema": {"type": "string"}} for name, text in headers.items()},
    }
    problems = {status: {"description": text, "model": Problem} for status, text in _PROBLEMS.items()}
    return {"response_class": Response, "responses": {200: success} | problems}


async def _only_a_form(request: Request) -> None:
    """FastAPI would ignore each of these mistakes, and a wrong picture would come back."""
    for name in request.query_params:
        raise InkmillError("options are fields of the form, not of the address; send it with curl -F", name)
    if not request.headers.get("content-type", "").lower().startswith(_FORM_TYPES) and await request.body():
        raise Refusal(415, "the body is not a form; send multipart/form-data, as curl -F does")
    sent = await request.form()
    if repeated := [name for name in sent if len(sent.getlist(name)) > 1]:
        raise InkmillError("it was sent more than once; send one a request", repeated[0])


async def _until_the_caller_leaves(request: Request) -> AsyncIterator[None]:
    """The body has been read, so the next thing to hear from the caller is that it has hung up."""

    async def watch() -> None:
        await request.receive()
        patience.reschedule(0)

    try:
        async with asyncio.timeout(None) as patience:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        raise Refusal(499, "the caller has left") from None


async def _fields(form: BaseModel) -> dict[str, Any]:
    """The form as the pipeline's keyword arguments."""
    fields = {name: await value.read() if hasattr(value, "read") else value for name, value in form}
    if fields.get("latent") is not None:
        fields["latent"] = latents.from_npy(fields["latent"])
    if "shift" in fields:
        fields["shift"] = options.parse_shift(fields["shift"])
    return fields


def _headers(entry: Entry, seed: int | None = None) -> dict[str, str]:
    return {VERSION_HEADER: entry.version} | ({} if seed is None else {SEED_HEADER: str(seed)})


def model_routes(catalogue: Catalogue, crew: Crew, admission: Admission) -> APIRouter:
    around = [Depends(_only_a_form), Depends(_until_the_caller_leaves, scope="function")]
    routes = APIRouter(prefix="/v1/models/{name}", dependencies=around, tags=["Drawing"])

    def of_kind(name: str, kind: str) -> Entry:
        if (found := (entry := catalogue[name]).described["kind"]) != kind:
            raise InkmillError(_USES[found], "model")
        return entry

    @routes.post("/illustrate", **_documented(_PNG, "The photo redrawn."))
    async def illustrate(name: Name, form: Annotated[forms.IllustrateForm, File()]) -> Response:
        """Redraw a photo. Give at most one of `seed`, `reference`, `style` and `latent`.

        `curl -F photo=@holiday.jpg -F seed=7 -o drawn.png http://127.0.0.1:8000/v1/models/storybook/illustrate`
        """
        entry, fields = of_kind(name, "illustrator"), await _fields(form)
        options.check_illustrate(**{key: value for key, value in fields.items() if key not in ("photo", "domain")})
        seed = form.seed or 0 if all(fields[key] is None for key in _STYLES) else None
        return Response(await crew.illustrate(entry.located, fields), 200, _headers(entry, seed), _PNG)

    async def checked(form: forms.GenerateForm, request: Request) -> dict[str, Any]:
        options.check_generate(**(fields := await _fields(form)))
        if form.steps:
            admission.allow_refine(request.scope)
        del fields["objective"]
        return fields

    @routes.post("/generate", **_documented(_PNG, "A character."))
    async def generate(name: Name, request: Request, form: Annotated[forms.GenerateForm, File()]) -> Response:
        """Draw a character from a seed, a sketch, a colour map, a picture or w+.

        `curl -F sketch=@doodle.png -F seed=3 -o drawn.png http://127.0.0.1:8000/v1/models/creatures/generate`
        """
        entry, fields = of_kind(name, "characters"), await checked(form, request)
        if form.steps:
            steps = crew.refine(entry.located, fields, form.objective, previews=False)
            picture = [progress.picture async for progress in steps][-1]
        else:
            picture = await crew.generate(entry.located, fields)
        return Response(picture, 200, _headers(entry, form.seed), _PNG)

    @routes.post(
        "/refine", **_documented(_LINES, "A line of JSON a step. If refining fails, the last is a problem.", Progress)
    )
    async def refine(name: Name, request: Request, form: Annotated[forms.RefineForm, File()]) -> Response:
        """`generate` with `steps`, which reports each step. Hang up to stop it.

        `curl -N -F image=@hero.png -F steps=50 http://127.0.0.1:8000/v1/models/creatures/refine`
        """
        if not form.steps:
            raise InkmillError("refining takes at least one step; give more, or post to generate", "steps")
        entry, fields = of_kind(name, "characters"), await checked(form, request)
        steps = crew.refine(entry.located, fields, form.objective, previews=True)
        first = await anext(steps)  # Until then, a mistake still gets its own status.

        async def lines() -> AsyncIterator[str]:
            yield first.model_dump_json() + "\n"
            try:
                async for progress in steps:
                    yield progress.model_dump_json() + "\n"
            except Exception as error:
                yield refusal_for(error, request).problem.model_dump_json() + "\n"

        return StreamingResponse(lines(), 200, _headers(entry, form.seed) | {"X-Accel-Buffering": "no"}, _LINES)

    @routes.post("/encode", **_documented(_NPY, "A `.npy` file."))
    async def encode(name: Name, form: Annotated[forms.EncodeForm, File()]) -> Response:
        """An illustrator's style code, or a character's w+, to send back as `latent`. Give one picture.

        `curl -F image=@drawing.png -o style.npy http://127.0.0.1:8000/v1/models/storybook/encode`
        """
        entry, fields = catalogue[name], await _fields(form)
        domain = fields.pop("domain")
        given = options.check_encode(**fields)
        if entry.described["kind"] == "illustrator":
            if given != "image":
                raise InkmillError("an illustrator reads only an image; send one", given)
            part, fields = "illustrator", {"image": fields["image"], "domain": domain}
        elif domain:
            raise InkmillError("a character model has no domains; leave it out", "domain")
        else:
            part = "encoder"
        return Response(await crew.call(part, entry.located, "do", jobs.encode, fields), 200, _headers(entry), _NPY)

    @routes.post("/trace", **_documented(_PNG, "Black lines on a transparent ground, or a colour map."))
    async def trace(name: Name, form: Annotated[forms.TraceForm, File()]) -> Response:
        """A character's lines or colours, on the model's square, to change and send back as `sketch` or `colors`.

        `curl -F image=@hero.png -F layer=colors -o colors.png http://127.0.0.1:8000/v1/models/creatures/trace`
        """
        entry = of_kind(name, "characters")
        picture = await crew.call("encoder", entry.located, "do", jobs.trace, await _fields(form))
        return Response(picture, 200, _headers(entry), _PNG)

    return routes
