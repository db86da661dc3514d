"""The servable character model: a generator, its encoders and, in the default recipe, a finisher."""

from typing import Annotated, Literal, NamedTuple, Self

import torch
import torch.nn.functional as F
from pydantic import BaseModel, Field, model_validator
from torch import Tensor, nn

from inkmill.networks import flats
from inkmill.networks.drafter import Drafter, DraftShape
from inkmill.networks.encoder import Encoder
from inkmill.networks.finisher import Finisher, inked
from inkmill.networks.stylegan import Generator, Shape
from inkmill.recipes.configs import Label, Side

type Input = Literal["image", "sketch", "colors"]


class FinisherShape(BaseModel, frozen=True, extra="forbid"):
    size: Side
    width: Annotated[int, Field(ge=4, le=128)]


class CharacterArchitecture(BaseModel, frozen=True, extra="forbid"):
    family: Literal["stylegan2", "flats"] = "stylegan2"
    generator: Shape | DraftShape
    label: Label | None = None  # What the label branch draws. An imported one draws classes that we cannot name.
    encoders: tuple[Input, ...] = ()
    finisher: FinisherShape | None = None

    @model_validator(mode="after")
    def _is_of_one_family(self) -> Self:
        drafts = self.family == "flats"
        if drafts != isinstance(self.generator, DraftShape) or (self.finisher and not drafts):
            raise ValueError(f"these are not the networks of the family {self.family}")
        return self

    @property
    def size(self) -> int:
        return self.finisher.size if self.finisher else self.generator.size


def encoders_for(shape: Shape | DraftShape, inputs: tuple[Input, ...]) -> nn.ModuleDict:
    return nn.ModuleDict({name: Encoder(shape, 1 if name == "sketch" else shape.channels) for name in inputs})


def encode(generator: Generator | Drafter, encoder: nn.Module, x: Tensor) -> Tensor:
    """w⁺ for pictures, colour maps or sketches, at the generator's size or a multiple of it."""
    return generator.centre + encoder(shrunk(x, 2 << len(generator.shape.widths)))


def shrunk(x: Tensor, side: int) -> Tensor:
    return x if x.shape[2] == side else F.avg_pool2d(x, x.shape[2] // side)


def sketch_plane(lines: Tensor) -> Tensor:
    """From lines one pixel wide, in 0 and 1, the sketch as a label: a pen's width, in 0 and 1."""
    width = max(1, lines.shape[2] // 128)
    return F.max_pool2d(F.pad(lines, (width // 2, (width - 1) // 2) * 2), width, 1)


class Underlay(NamedTuple):
    """What a finisher draws over."""

    lines: Tensor  # N×1×H×W.
    flats: Tensor  # N×C×H×W.
    classes: Tensor  # N×H×W: the number of the generator's colour for each pixel.
    rough: Tensor  # N: whether those stand in for the flats.
    inked: Tensor  # N: whether the lines are gone over.


class CharacterModel(nn.Module):
    def __init__(
        self,
        architecture: CharacterArchitecture,
        generator: Generator | Drafter | None = None,
        encoders: nn.ModuleDict | None = None,
        finisher: Finisher | None = None,
    ) -> None:
        """Networks that are not given are made anew."""
        super().__init__()
        self.architecture, shape, last = architecture, architecture.generator, architecture.finisher
        self.generator = generator or (Generator(shape) if isinstance(shape, Shape) else Drafter(shape))
        self.encoders = encoders or encoders_for(shape, architecture.encoders)
        self.finisher = finisher or (Finisher(shape.channels, last.width, shape.latent) if last else None)

    def encode(self, name: str, x: Tensor) -> Tensor:
        return encode(self.generator, self.encoders[name], x)

    def render(
        self, ws: Tensor, noise: Tensor | None, under: Underlay | None = None, *, labels: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Pictures, and the label branch's logits if they are asked for."""
        generator = self.generator
        if not (under and self.finisher and isinstance(generator, Drafter)):
            return generator(ws, noise, labels=labels)
        drafts = torch.cat([*map(flats.fill, under.classes, map(generator.swatches, ws.split(1)), strict=True)])
        filled = drafts.where(under.rough[:, None, None, None], under.flats)
        picture = self.finisher(under.lines, filled, under.rough.float(), self.style(ws))
        return inked(picture, under.lines * under.inked[:, None, None, None], filled), ws.new_empty(0)

    def style(self, ws: Tensor) -> Tensor:
        """What steers the finisher."""
        return torch.tanh(ws[:, -1] - self.generator.centre)
