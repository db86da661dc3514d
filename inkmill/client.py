"""A served model, from Python."""

import io
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from pydantic import TypeAdapter, ValidationError

from inkmill import images, protocol
from inkmill.errors import InkmillError, blame, suggest
from inkmill.pipelines import latents, options
from inkmill.protocol import Problem, Progress

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LINE: TypeAdapter[Progress | Problem] = TypeAdapter(Progress | Problem)

type Files = dict[str, images.Source | None]


class Client:
    """The methods of a loaded model, over HTTP. `model` may be left out where the server has only one.

    `api_key` defaults to `INKMILL_API_KEY`. A busy server is asked again for up to `retry_seconds`.
    """

    def __init__(
        self,
        url: str,
        model: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 300,
        retry_seconds: float = 30,
    ) -> None:
        self.url, self.model, self.retry_seconds = url.rstrip("/"), model, retry_seconds
        key = protocol.api_key(api_key)
        self._http = httpx.Client(
            timeout=timeout,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            # A proxy from the environment cannot reach this machine's loopback, and should not see the pictures.
            trust_env=httpx.URL(url).host not in _LOOPBACK,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def models(self) -> list[dict[str, Any]]:
        with self._reply("GET", "/v1/models") as reply:
            reply.read()
            return list(reply.json()["models"])

    def illustrate(
        self,
        photo: images.Source,
        *,
        seed: int | None = None,
        reference: images.Source | None = None,
        style: str | None = None,
        latent: ArrayLike | None = None,
        blend: str | None = None,
        mix: float | None = None,
        strength: float = 1,
        detail: int | None = None,
        size: int | None = None,
        domain: int = 0,
    ) -> Image.Image:
        files = {"photo": photo, "reference": reference, "latent": None if latent is None else latents.to_npy(latent)}
        styles = {"seed": seed, "style": style, "blend": blend, "mix": mix, "domain": domain}
        return _picture(
            self._post("illustrate", files, styles | {"strength": strength, "detail": detail, "size": size})
        )

    def generate(
        self,
        *,
        seed: int = 0,
        sketch: images.Source | None = None,
        colors: images.Source | None = None,
        image: images.Source | None = None,
        latent: ArrayLike | None = None,
        truncation: float = 1,
        shift: Sequence[float] = (),
        steps: int = 0,
        objective: options.Objective | None = None,
        start: options.Start = "encoder",
        should_stop: Callable[[], bool] = lambda: False,
        on_progress: Callable[[Progress], object] = lambda _: None,
    ) -> Image.Image:
        """While it refines, `on_progress` hears of each step. If `should_stop`, the latest preview comes back."""
        code = None if latent is None else latents.to_npy(latent)
        files = {"sketch": sketch, "colors": colors, "image": image, "latent": code}
        fields = {"seed": seed, "truncation": truncation, "shift": ",".join(map(str, shift)), "steps": steps}
        fields |= {"objective": objective, "start": start}
        if not steps:
            return _picture(self._post("generate", files, fields))
        best = b""
        # A refine may wait behind others for as long as their steps take.
        with self._reply("POST", self._path("refine"), timeout=None, **_form(files, fields)) as reply:
            for progress in map(_LINE.validate_json, reply.iter_lines()):
                if isinstance(progress, Problem):
                    raise InkmillError(progress.error, progress.field)
                best = progress.picture or best
                on_progress(progress)
                if progress.step == steps or should_stop():
                    return _picture(best)
        raise InkmillError(f"{self.url} broke off while refining; try again")

    def encode(
        self,
        image: images.Source | None = None,
        *,
        sketch: images.Source | None = None,
        colors: images.Source | None = None,
        domain: int = 0,
    ) -> NDArray[np.float32]:
        files = {"image": image, "sketch": sketch, "colors": colors}
        return latents.from_npy(self._post("encode", files, {"domain": domain}))

    def trace(self, image: images.Source, layer: options.Layer, *, sketch: images.Source | None = None) -> Image.Image:
        return _picture(self._post("trace", {"image": image, "sketch": sketch}, {"layer": layer}))

    def _path(self, action: str) -> str:
        if self.model is None:
            names = [model["name"] for model in self.models()]
            if len(names) != 1:
                raise InkmillError(
                    f"the server has several models; name one as Client(url, model): {suggest('', names)}"
                )
            self.model = names[0]
        return f"/v1/models/{quote(str(self.model), safe='')}/{action}"

    def _post(self, action: str, files: Files, fields: dict[str, Any]) -> bytes:
        with self._reply("POST", self._path(action), **_form(files, fields)) as reply:
            return reply.read()

    @contextmanager
    def _reply(self, method: str, path: str, **content: Any) -> Iterator[httpx.Response]:
        """A successful reply, whose body is still to be read."""
        deadline = time.monotonic() + self.retry_seconds
        try:
            while True:
                request = self._http.build_request(method, self.url + path, **content)
                with closing(self._http.send(request, stream=True)) as reply:
                    if reply.is_success:
                        yield reply
                        return
                    reply.read()
                asked = reply.headers.get("retry-after", "")
                # Callers that were refused together must not all return together.
                pause = max(0.1, int(asked) if asked.isdecimal() else 1) * random.uniform(1, 1.5)
                if reply.status_code not in (429, 503) or time.monotonic() + pause > deadline:
                    raise self._error(reply)
                time.sleep(pause)
        except httpx.HTTPError as error:
            raise InkmillError(f"no answer from {self.url} ({error}); check that `inkmill serve` runs there") from None

    def _error(self, reply: httpx.Response) -> InkmillError:
        with suppress(ValidationError):
            problem = Problem.model_validate_json(reply.content)
            return InkmillError(problem.error, problem.field)
        return InkmillError(f"{self.url} answered {reply.status_code} {reply.reason_phrase}")


def _form(files: Files, fields: dict[str, Any]) -> dict[str, Any]:
    uploads = {}
    for name, file in files.items():
        if file is not None:
            with blame(name):
                uploads[name] = (name, images.to_bytes(file))
    return {"files": uploads, "data": {name: value for name, value in fields.items() if value is not None}}


def _picture(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png))
