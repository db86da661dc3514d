"""The servable illustrators: a generator with its ways to a style code."""

from abc import ABC, abstractmethod
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field
from torch import Tensor, nn

from inkmill.networks import filters, missgan, painter, palette, stargan
from inkmill.networks.style_space import StyleSpace
from inkmill.recipes.configs import FULL_WIDTH, MissGanGenerator, MissGanWidth
from inkmill.streams import frozen_stream

MOST_DEFAULT_DETAIL = 768  # Keeps the widest generator, with a 12-megapixel photo, well within 2 GB.
_CRISPNESS = 10


class MissGanArchitecture(BaseModel, frozen=True, extra="forbid"):
    family: Literal["missgan"] = "missgan"
    generator: MissGanGenerator
    size: Literal[32, 64, 128, 256, 512]
    width: MissGanWidth = FULL_WIDTH
    domains: Annotated[int, Field(ge=1, le=256)]


class QuickArchitecture(BaseModel, frozen=True, extra="forbid"):
    family: Literal["quick"] = "quick"
    size: Annotated[int, Field(ge=32, le=512)]
    width: Annotated[int, Field(ge=8, le=256)]


type Architecture = Annotated[MissGanArchitecture | QuickArchitecture, Field(discriminator="family")]


class IllustratorModel(nn.Module, ABC):
    """Style codes are N×`style_width`, and `named_styles` has one for each artist."""

    architecture: Architecture
    domains: int
    stride: int  # A photo's sides must be multiples of this, and at least twice it.
    reference_size: int  # References are squares of this side.
    working_range: tuple[int, int]  # The longer side of a photo is brought within these, unless the user sets it.
    named_styles: Tensor

    @property
    def style_width(self) -> int:
        return self.named_styles.shape[1]

    def redraw(self, photo: Tensor, style: Tensor) -> Tensor:
        """`draw`, for photos of any size, within −1 and 1."""
        height, width = photo.shape[2:]
        below, right = (max(2, (side - 1) // self.stride + 1) * self.stride - side for side in (height, width))
        drawn = self.draw(F.pad(photo, (0, right, 0, below), mode="replicate"), style)
        return drawn[..., :height, :width].clamp(-1, 1)

    @abstractmethod
    def draw(self, photo: Tensor, style: Tensor) -> Tensor: ...

    @abstractmethod
    def style_of_reference(self, reference: Tensor, domain: int = 0) -> Tensor: ...

    @abstractmethod
    def style_of_seed(self, seed: int, domain: int = 0) -> Tensor: ...


class MissGanModel(IllustratorModel):
    def __init__(self, architecture: MissGanArchitecture, artists: int) -> None:
        super().__init__()
        self.architecture = architecture
        size, width, self.domains = architecture.size, architecture.width, architecture.domains
        self.generator: stargan.Generator | missgan.Generator
        if architecture.generator == "stargan2":
            self.generator = stargan.Generator(size, width)
        else:
            self.generator = missgan.Generator(size, width, residual=architecture.generator == "missgan")
        self.mapping = stargan.MappingNetwork(self.domains)
        self.style_encoder = stargan.Reader(size, self.domains, stargan.STYLE_WIDTH, width)
        self.stride, self.reference_size = self.generator.stride, size
        self.working_range = (size, min(4 * size, MOST_DEFAULT_DETAIL))
        self.register_buffer("named_styles", torch.zeros(artists, stargan.STYLE_WIDTH))

    def draw(self, photo: Tensor, style: Tensor) -> Tensor:
        return self.generator.decode(self.generator.encode(photo), style)

    def style_of_reference(self, reference: Tensor, domain: int = 0) -> Tensor:
        return self.style_encoder(reference, torch.full((len(reference),), domain, device=reference.device))

    def style_of_seed(self, seed: int, domain: int = 0) -> Tensor:
        latent = torch.from_numpy(frozen_stream(seed).standard_normal((1, stargan.LATENT_WIDTH))).to(self.named_styles)
        return self.mapping(latent, torch.tensor([domain], device=latent.device))


class QuickModel(IllustratorModel):
    domains = 1
    stride = painter.STRIDE
    reference_size = StyleSpace.REFERENCE_SIZE
    style_spreads: Tensor  # For each artist, a square root of the covariance of the pictures' codes.
    pots: Tensor  # The photos' typical colours, in standard form.

    def __init__(self, architecture: QuickArchitecture, artists: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.working_range = (architecture.size, min(4 * architecture.size, MOST_DEFAULT_DETAIL))
        self.space = StyleSpace()
        self.generator = painter.Painter(architecture.width, StyleSpace.WIDTH)
        self.register_buffer("named_styles", torch.zeros(artists, StyleSpace.WIDTH))
        self.register_buffer("style_spreads", torch.zeros(artists, StyleSpace.WIDTH, StyleSpace.WIDTH))
        self.register_buffer("pots", torch.zeros(painter.POTS, 3))

    def redraw(self, photo: Tensor, style: Tensor) -> Tensor:
        return self.generator.framed(super().redraw(photo, style), style).clamp(-1, 1)

    def draw(self, photo: Tensor, style: Tensor) -> Tensor:
        return self.paint(filters.even_exposure(photo, photo), style)[0].clamp(-1, 1)

    def paint(self, photo: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """From a photo of even exposure: the picture before clamping, and a wash of the photo's own colours.

        Each pixel is filled from the pots that are nearest its colour, so that fills are flat and their edges crisp.
        """
        flat = filters.flatten(photo)
        marks, leanings, tints = self.generator(filters.cues(photo, flat), style)
        with torch.autocast(photo.device.type, enabled=False):
            colours, art = palette.standard(flat), self.space.palette_of(style)
            nearness = _CRISPNESS * (2 * colours @ self.pots.T - self.pots.square().sum(1))
            shares = (nearness + leanings.permute(0, 2, 3, 1).flatten(1, 2)).softmax(2)
            fills, wash = (
                own.unflatten(1, photo.shape[2:]).permute(0, 3, 1, 2)
                for own in (shares @ (palette.moved(self.pots, art) + tints), palette.moved(colours, art))
            )
        return fills + marks, wash

    def style_of_reference(self, reference: Tensor, domain: int = 0) -> Tensor:
        return self.space(reference)

    def style_of_seed(self, seed: int, domain: int = 0) -> Tensor:
        """A picture that one of the artists might have made."""
        stream = frozen_stream(seed)
        artist = stream.randint(len(self.named_styles))
        latent = torch.from_numpy(stream.standard_normal((1, self.style_width))).to(self.named_styles)
        return self.named_styles[artist] + latent @ self.style_spreads[artist]


def build(architecture: Architecture, artists: int) -> IllustratorModel:
    if architecture.family == "missgan":
        return MissGanModel(architecture, artists)
    return QuickModel(architecture, artists)
