"""A model as one function of tensors, which is what ONNX can hold, with inputs to try it on."""

import json
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkmill.errors import InkmillError
from inkmill.networks.characters import CharacterModel, sketch_plane
from inkmill.networks.finisher import inked
from inkmill.networks.illustrators import IllustratorModel

type Start = Literal["seed", "latent", "image", "sketch", "colors"]


def _blots(count: int, channels: int, size: tuple[int, int], chance: torch.Generator) -> Tensor:
    return F.interpolate(2 * torch.rand(count, channels, 7, 7, generator=chance) - 1, size, mode="bilinear")


class IllustratorGraph(nn.Module):
    outputs = ("picture",)

    def __init__(self, model: IllustratorModel, styles: list[str]) -> None:
        super().__init__()
        self.model = model
        self.free_axes = {"photo": ("batch", None, "height", "width"), "style": ("batch",)}
        named = dict(zip(styles, model.named_styles.tolist(), strict=True))
        self.notes = {"styles": json.dumps(named), "working_range": json.dumps(model.working_range)}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return (self.model.redraw(*inputs),)

    def trials(self, chance: torch.Generator) -> list[tuple[Tensor, ...]]:
        """The first is traced. No side of the others divides by the network's stride, and the last is below it."""
        stride = self.model.stride
        shapes = [(2, 5 * stride + 1, 6 * stride + 3), (1, 67, 101), (3, 131, 75), (1, 3 * stride + 1, stride - 1)]
        return [
            (_blots(count, 3, (height, width), chance), torch.cat([*map(self.model.style_of_seed, range(count))]))
            for count, height, width in shapes
        ]


class CharacterGraph(nn.Module):
    """From a `start` to w⁺ and the generator's picture. A finisher also needs its lines and flats."""

    def __init__(self, model: CharacterModel, start: Start) -> None:
        super().__init__()
        self.model, self.start, self.notes = model, start, dict[str, str]()
        known = ["seed", "latent", *(name for name in model.encoders if name == "image" or not model.finisher)]
        if start not in known:
            raise InkmillError(f"this model's w+ cannot come from {start}; give --input {', '.join(known)}", "input")
        names = ["z" if start == "seed" else start, *(("sketch", "colors") if model.finisher else ())]
        self.free_axes = dict.fromkeys(names, ("batch",))
        self.outputs = ("picture", "draft") if model.finisher else ("picture",)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        (given, *guides), model, generator = inputs, self.model, self.model.generator
        if self.start == "seed":
            ws = generator.spread(generator.map(given))
        elif self.start == "latent":
            ws = given
        else:
            ws = model.encode(self.start, 2 * sketch_plane(given) if self.start == "sketch" else given)
        pictures = [generator(ws)[0]]
        if model.finisher:
            lines, flats = guides
            finished = model.finisher(lines, flats, torch.zeros_like(ws[:, 0, 0]), model.style(ws))
            pictures.insert(0, inked(finished, lines, flats))
        return tuple(picture.clamp(-1, 1) for picture in pictures)

    def trials(self, chance: torch.Generator) -> list[tuple[Tensor, ...]]:
        generator, size = self.model.generator, (self.model.architecture.size,) * 2

        def sample(name: str, count: int) -> Tensor:
            if name == "sketch":
                return (_blots(count, 1, size, chance).abs() < 0.03).float()
            if name in ("image", "colors"):
                return _blots(count, generator.shape.channels, size, chance)
            z = torch.randn(count, generator.shape.latent, generator=chance)
            return z if name == "z" else generator.spread(generator.map(z)).contiguous()

        return [tuple(sample(name, count) for name in self.free_axes) for count in (2, 1, 3)]


type Graph = IllustratorGraph | CharacterGraph
