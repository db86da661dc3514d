"""Redrawing a photo of any size."""

import unicodedata
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from torch import Tensor

from inkmill import images, tensors
from inkmill.errors import InkmillError, blame, suggest
from inkmill.networks.illustrators import IllustratorModel
from inkmill.pipelines import latents, options
from inkmill.pipelines.enlarge import enlarge
from inkmill.pipelines.loaded import Loaded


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
        strength: float = 1,
        detail: int | None = None,
        domain: int = 0,
    ) -> Image.Image:
        """The photo redrawn, at its own size and with its own alpha.

        One of `seed`, `reference`, `style` and `latent` chooses the style; with none it is seed 0. `strength` runs
        from 0 (the photo) to 1. `detail` is the longer side, in pixels, at which the network draws.
        """
        options.check_illustrate(
            strength=strength, detail=detail, seed=seed, reference=reference, style=style, latent=latent
        )
        if latent is None:
            latent = self.code(seed=seed, reference=reference, style=style, domain=domain)
        code = torch.from_numpy(latents.checked(latent, self.model.style_width)).to(self.compute.device)
        with blame("photo"):
            picture = images.decode(photo)
        if strength == 0:
            return picture
        result = self._redraw(images.on_white(picture), code, detail)
        if strength < 1:
            result = Image.blend(picture.convert("RGB"), result, strength)
        if picture.mode == "RGBA":
            result.putalpha(picture.getchannel("A"))
        return result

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
        domain: int = 0,
    ) -> NDArray[np.float32]:
        """The style code of a name, a reference or a seed. It is cheap, and always computed in float32."""
        self._require_domain(domain)
        if style is not None:
            code = self.model.named_styles[self._style_index(style)]
        elif reference is not None:
            with blame("reference"):
                square = images.square(images.decode(reference), self.model.reference_size)
            code = self.model.style_of_reference(tensors.from_pictures([square], self.compute.device), domain)[0]
        else:
            code = self.model.style_of_seed(seed or 0, domain)[0]
        return code.cpu().numpy().copy()

    def _require_domain(self, domain: int) -> None:
        if domain not in range(self.model.domains):
            choices = ", ".join(map(str, range(self.model.domains)))
            raise InkmillError(f"this model has no domain {domain!r}; choose from {choices}", "domain")

    def _style_index(self, style: str) -> int:
        name = unicodedata.normalize("NFC", style)
        if name in self.styles:
            return self.styles.index(name)
        mend = (
            suggest(name, self.styles)
            if self.styles
            else "this model has no named styles, so give a seed or a reference"
        )
        raise InkmillError(f"unknown style {style!r}; {mend}", "style")

    @torch.inference_mode()
    def _redraw(self, photo: Image.Image, code: Tensor, detail: int | None) -> Image.Image:
        """The network sees the whole picture at a working size: strokes keep their proportion, and no tile shows."""
        longer, (least, most) = max(photo.size), self.model.working_range
        working = detail or min(max(longer, least), most)
        small = images.scaled(photo, working / longer)
        stride = self.model.stride
        right, below = (max(-side % stride, 2 * stride - side) for side in small.size)
        padded = F.pad(tensors.from_pictures([small], self.compute.device), (0, right, 0, below), mode="replicate")
        with self.compute.autocast():
            drawn = self.model.draw(padded, code)[..., : small.height, : small.width].clamp(-1, 1)
        if working < longer:
            return enlarge(drawn, small, photo)
        return tensors.to_pictures(drawn)[0].resize(photo.size, Image.Resampling.LANCZOS)
