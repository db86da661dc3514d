"""A served model, from Python."""

import io
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from inkmill import images
from inkmill.errors import InkmillError, suggest
from inkmill.pipelines import latents, options

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Client:
    """The methods of a loaded model, over HTTP. `model` may be left out where the server has only one."""

    def __init__(self, url: str, model: str | None = None, *, timeout: float = 300) -> None:
        self.url, self.model = url.rstrip("/"), model
        # A proxy from the environment cannot reach this machine's loopback, and should not see the pictures.
        self._http = httpx.Client(timeout=timeout, trust_env=httpx.URL(url).host not in _LOOPBACK)

    def models(self) -> list[dict[str, Any]]:
        return list(self._send("GET", "/v1/models").json()["models"])

    def illustrate(
        self,
        photo: images.Source,
        *,
        seed: int | None = None,
        reference: images.Source | None = None,
        style: str | None = None,
        latent: ArrayLike | None = None,
        strength: float = 1,
        detail: int | None = None,
        domain: int = 0,
    ) -> Image.Image:
        files = {"photo": photo, "reference": reference, "latent": None if latent is None else latents.to_npy(latent)}
        fields = {"seed": seed, "style": style, "strength": strength, "detail": detail, "domain": domain}
        return Image.open(io.BytesIO(self._post("illustrate", files, fields)))

    def generate(
        self,
        *,
        seed: int = 0,
        sketch: images.Source | None = None,
        colors: images.Source | None = None,
        image: images.Source | None = None,
        latent: ArrayLike | None = None,
        truncation: float = 1,
        steps: int = 0,
        objective: options.Objective | None = None,
        start: options.Start = "encoder",
    ) -> Image.Image:
        code = None if latent is None else latents.to_npy(latent)
        files = {"sketch": sketch, "colors": colors, "image": image, "latent": code}
        fields = {"seed": seed, "truncation": truncation, "steps": steps, "objective": objective, "start": start}
        return Image.open(io.BytesIO(self._post("generate", files, fields)))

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

    def _post(self, action: str, files: dict[str, images.Source | None], fields: dict[str, Any]) -> bytes:
        if self.model is None:
            names = [model["name"] for model in self.models()]
            if len(names) != 1:
                raise InkmillError(
                    f"the server has several models; name one as Client(url, model): {suggest('', names)}"
                )
            self.model = names[0]
        return self._send(
            "POST",
            f"/v1/models/{quote(str(self.model), safe='')}/{action}",
            files={name: (name, images.to_bytes(file)) for name, file in files.items() if file is not None},
            # Refining takes as long as its steps do.
            timeout=None if fields.get("steps") else self._http.timeout,
            data={name: value for name, value in fields.items() if value is not None},
        ).content

    def _send(self, method: str, path: str, **content: Any) -> httpx.Response:
        try:
            reply = self._http.request(method, self.url + path, **content)
        except httpx.HTTPError as error:
            raise InkmillError(f"no answer from {self.url} ({error}); check that `inkmill serve` runs there") from None
        if reply.is_success:
            return reply
        body = reply.json() if reply.headers.get("content-type") == "application/json" else {}
        raise InkmillError(body.get("error", f"{self.url} answered {reply.status_code}"), body.get("field"))
