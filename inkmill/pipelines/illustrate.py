"""Redrawing a photo of any size."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from torch import Tensor

from inkmill import images, tensors
from inkmill.errors import InkmillError, blame, suggest
from inkmill.networks.illustrators import IllustratorModel
from inkmill.pipelines import latents, options
from inkmill.pipelines.enlarge import enlarge
from inkmill.pipelines.loaded import Loaded

_MOST_REPLAYED_PIXELS = 2**20  # More keep a GPU busy anyway, and a record would hold their memory for good.


@dataclass(frozen=True)
class Easel:
    """All that fixes one picture."""

    picture: Image.Image
    small: Image.Image  # On white, at the working size. At strength 0 nothing is drawn, and it is the picture.
    code: NDArray[np.float32]
    strength: float

    def finished(self, drawn: Tensor) -> Image.Image:
        picture = self.picture
        if max(self.small.size) < max(picture.size):
            result = enlarge(drawn, self.small, images.on_white(picture))
        else:
            result = tensors.to_pictures(drawn)[0].resize(picture.size, Image.Resampling.LANCZOS)
        if self.strength < 1:
            result = Image.blend(picture.convert("RGB"), result, self.strength)
        if picture.mode == "RGBA":
            result.putalpha(picture.getchannel("A"))
        return result


class Illustrator(Loaded[IllustratorModel]):
    """A loaded model. Pictures may be paths, bytes, open files or Pillow images."""

    wanted = IllustratorModel

    @property
    def styles(self) -> list[str]:
        return self.manifest.styles

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"styles": self.styles, "domains": self.model.domains}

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
        """The photo redrawn, with its own alpha, and at its own size unless its longer side is above `size`.

        One of `seed`, `reference`, `style` and `latent` chooses the style; with none it is seed 0. `blend` names a
        second, whose share is `mix` or else a half. `strength` runs from 0 (the photo) to 1. `detail` is the longer
        side, in pixels, at which the network draws.
        """
        styles: dict[str, Any] = {"seed": seed, "reference": reference, "style": style, "latent": latent}
        options.check_illustrate(strength=strength, detail=detail, size=size, blend=blend, mix=mix, **styles)
        code = self.code(blend=blend, mix=mix, domain=domain, **styles)
        return self.draw([self.set_up(photo, code, strength, detail, size)])[0]

    def encode(self, image: images.Source, *, domain: int = 0) -> NDArray[np.float32]:
        """A picture's style code, to reuse as `latent`."""
        self._require_domain(domain)
        with blame("image"):
            return self.code(reference=image, domain=domain)

    @torch.inference_mode()
    def code(
        self,
        *,
        seed: int | None = None,
        reference: images.Source | None = None,
        style: str | None = None,
        latent: ArrayLike | None = None,
        blend: str | None = None,
        mix: float | None = None,
        domain: int = 0,
    ) -> NDArray[np.float32]:
        """The style code that these options of `illustrate` choose. It is cheap, and always computed in float32."""
        self._require_domain(domain)
        if latent is not None:
            code = torch.from_numpy(latents.checked(latent, self.model.style_width)[0]).to(self.compute.device)
        elif style is not None:
            code = self._named(style, "style")
        elif reference is not None:
            with blame("reference"):
                square = images.square(images.decode(reference), self.model.reference_size)
            code = self.model.style_of_reference(tensors.from_pictures([square], self.compute.device), domain)[0]
        else:
            code = self.model.style_of_seed(seed or 0, domain)[0]
        if blend is not None:
            code = code.lerp(self._named(blend, "blend"), 0.5 if mix is None else mix)
        return code.cpu().numpy().copy()

    def set_up(
        self, photo: images.Source, code: NDArray[np.float32], strength: float, detail: int | None, size: int | None
    ) -> Easel:
        """The network sees the whole picture at a working size: strokes keep their proportion, and no tile shows."""
        with blame("photo"):
            picture = images.decode(photo)
        if size and size < max(picture.size):  # Decoded anew, so it is what a file of the smaller photo would give.
            picture = images.decode(images.scaled(picture, size / max(picture.size)))
        if not strength:
            return Easel(picture, picture, code, strength)
        longer, (least, most) = max(picture.size), self.model.working_range
        small = images.scaled(images.on_white(picture), (detail or min(max(longer, least), most)) / longer)
        return Easel(picture, small, code, strength)

    @torch.inference_mode()
    def draw(self, easels: Sequence[Easel]) -> list[Image.Image]:
        """Photos of one working size pass through the network together."""
        results = [easel.picture for easel in easels]
        for size in {easel.small.size for easel in easels}:
            alike = {at: easel for at, easel in enumerate(easels) if easel.strength and easel.small.size == size}
            for at, drawn in zip(alike, self._drawn([*alike.values()]) if alike else (), strict=True):
                results[at] = easels[at].finished(drawn)
        return results

    def pixels(self, easel: Easel) -> int:
        return max(own.width * own.height for own in (easel.picture, easel.small))

    def _require_domain(self, domain: int) -> None:
        if domain not in range(self.model.domains):
            choices = ", ".join(map(str, range(self.model.domains)))
            raise InkmillError(f"this model has no domain {domain!r}; choose from {choices}", "domain")

    def _named(self, style: str, field: str) -> Tensor:
        name = unicodedata.normalize("NFC", style)
        if name in self.styles:
            return self.model.named_styles[self.styles.index(name)]
        mend = (
            suggest(name, self.styles)
            if self.styles
            else "this model has no named styles, so give a seed or a reference"
        )
        raise InkmillError(f"unknown style {style!r}; {mend}", field)

    def _drawn(self, easels: Sequence[Easel]) -> Sequence[Tensor]:
        photos = tensors.from_pictures([easel.small for easel in easels], self.compute.device)
        codes = torch.from_numpy(np.stack([easel.code for easel in easels])).to(self.compute.device)
        small = photos[:, 0].numel() <= _MOST_REPLAYED_PIXELS
        with self.compute.autocast():
            drawn = self.replay(self.model.redraw, photos, codes) if small else self.model.redraw(photos, codes)
        return self.finite(drawn).split(1)
