"""Drawing a character from a seed, a sketch, a colour map, a picture or w⁺: read, plan, refine, draw."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from torch import Tensor

from inkmill import images, streams, tensors
from inkmill.errors import InkmillError, blame
from inkmill.labels import palettes
from inkmill.labels.colour_maps import ColourMapper
from inkmill.networks import components
from inkmill.networks.characters import CharacterModel, Underlay, sketch_plane
from inkmill.networks.drafter import Drafter
from inkmill.pipelines import latents, options
from inkmill.pipelines.loaded import Loaded
from inkmill.pipelines.plan import Inputs, Plan

_NOUNS = {"image": "pictures", "sketch": "sketches", "colors": "colour maps"}


class Characters(Loaded[CharacterModel]):
    """A loaded model. Pictures may be paths, bytes, open files or Pillow images."""

    wanted = CharacterModel

    @property
    def palette(self) -> list[str]:
        return self.manifest.palette

    def describe(self) -> dict[str, Any]:
        architecture = self.model.architecture
        inputs = ["seed", "latent", *architecture.encoders]
        abilities = {"inputs": inputs, "combines": architecture.finisher is not None}
        return super().describe() | abilities | {"size": architecture.size, "palette": self.palette}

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
    ) -> Image.Image:
        """A square picture of the model's size, transparent if its art was.

        `shift` moves w⁺ along its principal directions, in standard deviations. `steps` of refining bring the picture
        nearer the inputs. `should_stop` is asked before each, and ends it early.
        """
        given: dict[str, Any] = {"sketch": sketch, "colors": colors, "image": image}
        chosen: dict[str, Any] = {"seed": seed, "latent": latent, "truncation": truncation, "shift": shift}
        options.check_generate(steps=steps, objective=objective, start=start, **chosen, **given)
        plan = self.plan(self.read(**given), steps=steps, start=start, **chosen)
        return self.draw([self.refine(plan, steps, objective, should_stop)])[0]

    def encode(
        self,
        image: images.Source | None = None,
        *,
        sketch: images.Source | None = None,
        colors: images.Source | None = None,
    ) -> NDArray[np.float32]:
        """w⁺ (layers×latent) of one input, to reuse as `latent`."""
        given = {"sketch": sketch, "colors": colors, "image": image}
        name = options.check_encode(**given)
        return self._encoded(self.read(**given), name)[0].cpu().numpy()

    def read(
        self,
        sketch: images.Source | None = None,
        colors: images.Source | None = None,
        image: images.Source | None = None,
    ) -> Inputs:
        if sketch is colors is image is None:
            return Inputs()
        from inkmill.pipelines import guides  # SciPy takes longer to load than a seed takes to draw.

        for name, source in (("sketch", sketch), ("colors", colors)):
            if source is not None:
                self._require_encoder(name)
        return guides.read(self.model.architecture, sketch, colors, image)

    @torch.inference_mode()
    def plan(
        self,
        inputs: Inputs,
        *,
        seed: int = 0,
        latent: ArrayLike | None = None,
        truncation: float = 1,
        shift: Sequence[float] = (),
        steps: int = 0,
        start: options.Start = "encoder",
    ) -> Plan:
        generator, names = self.model.generator, inputs.names
        shape, finishes = generator.shape, self.model.finisher is not None
        if not finishes and len(both := names + ["latent"] * (latent is not None and not steps)) > 1:
            raise InkmillError(f"this model follows one input at a time; give {' or '.join(both)}", both[-1])
        z = self.tensor(streams.frozen_stream(seed).standard_normal((1, shape.latent)).astype(np.float32))
        ws = generator.spread(generator.centre.lerp(generator.map(z), truncation))
        if latent is not None:
            ws = self.tensor(latents.checked(latent, shape.layers, shape.latent))
        elif start == "encoder" and finishes and "image" in names and not seed:
            ws = self._encoded(inputs, "image")
        elif start == "encoder" and names and not finishes and (self.model.encoders or not steps):
            # Seed 0 is the encoder's answer. Another keeps its shape, and gives the fine layers its own colours.
            kept = shape.layers * 2 // 3 if seed else shape.layers
            ws = torch.cat([self._encoded(inputs, names[0])[:, :kept], ws[:, kept:]], dim=1)
        if any(shift):
            ws = ws + F.pad(ws.new_tensor(shift), (0, len(self.directions) - len(shift))) @ self.directions
        plan = Plan(inputs, ws.cpu().numpy().copy())
        if not (finishes and isinstance(generator, Drafter)):
            return plan
        from inkmill.pipelines import guides

        mapper = self.mapper if seed == 0 and start == "encoder" else None
        return guides.complete(plan, generator, self.model.architecture.size, mapper)

    def refine(
        self,
        plan: Plan,
        steps: int,
        objective: options.Objective | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Plan:
        if not steps:
            return plan
        from inkmill.pipelines.refine import Refinement

        refinement = Refinement(self, plan, steps, objective)
        while refinement.remaining and not should_stop():
            refinement.step()
        return refinement.result()

    @torch.inference_mode()
    def draw(self, plans: Sequence[Plan]) -> list[Image.Image]:
        stored = self.model.generator.noise
        ws = self.tensor(np.concatenate([plan.ws for plan in plans]))
        noise = torch.cat([stored if plan.noise is None else self.tensor(plan.noise) for plan in plans])
        with self.compute.autocast():
            pictures, _ = self.replay(self.model.render, ws, noise, self.underlay(plans))
        return tensors.to_pictures(self.finite(pictures))

    def pixels(self, _: Plan) -> int:
        return self.model.architecture.size**2

    def underlay(self, plans: Sequence[Plan]) -> Underlay | None:
        if not self.model.finisher:
            return None
        side = self.model.architecture.size
        blank, unnumbered = Image.new("RGBA", (side, side)), np.zeros((side, side), np.intp)
        return Underlay(
            lines=torch.cat([self.plane(plan.lines) for plan in plans]),
            flats=torch.cat([self.picture(plan.flats or blank) for plan in plans]),
            classes=self.tensor(np.stack([unnumbered if plan.flats else plan.classes for plan in plans])),
            rough=self.tensor([plan.flats is None for plan in plans]),
            # A colour map's own boundaries are not gone over in ink.
            inked=self.tensor([plan.flats is None or plan.inputs.sketch is not None for plan in plans]),
        )

    def trace(self, image: images.Source, layer: options.Layer, *, sketch: images.Source | None = None) -> Image.Image:
        """A picture's lines or its colour map, on the model's square: a start for drawing by hand.

        With a `sketch`, the colour map has one of the picture's colours for each of the sketch's areas.
        """
        from inkmill.pipelines import guides

        options.check_trace(layer, sketch)
        self._require_encoder(layer)
        if sketch is not None:
            return guides.flats_within(self.read(sketch, image=image))
        with blame("image"):
            return guides.traced(self.model.architecture, image, self.mapper if layer == "colors" else None)

    @cached_property
    def directions(self) -> Tensor:
        generator = self.model.generator
        return components.with_fixed_signs(generator.directions()[: options.DIRECTIONS]).to(generator.centre)

    @cached_property
    def mapper(self) -> ColourMapper:
        return ColourMapper(palettes.from_hex(self.palette), self.manifest.space)

    @cached_property
    def lpips(self) -> Any:
        from inkmill.losses.perceptual import Lpips
        from inkmill.pretrained import find_vgg

        with blame("steps"), torch.inference_mode(False):
            return self.compute.place(Lpips(find_vgg()))

    def tensor(self, array: Any) -> Tensor:
        return torch.tensor(array, device=self.compute.device)

    def plane(self, lines: NDArray[np.bool_] | None) -> Tensor:
        return self.tensor(lines)[None, None].float()

    def picture(self, picture: Image.Image) -> Tensor:
        return tensors.from_pictures([picture], self.compute.device, self.model.generator.shape.channels)

    @torch.inference_mode()
    def _encoded(self, inputs: Inputs, name: str) -> Tensor:
        self._require_encoder(name)
        given = getattr(inputs, name)
        if name == "sketch":
            x = 2 * sketch_plane(self.plane(given))
        else:
            x = self.picture(self.mapper.colour_map(given) if name == "colors" else given)
        with self.compute.autocast():
            return self.model.encode(name, x)

    def _require_encoder(self, name: str) -> None:
        if name not in self.model.encoders:
            others = ", ".join(self.describe()["inputs"])
            mend = "add steps, such as 100, to refine towards it" if name == "image" else f"give one of: {others}"
            raise InkmillError(f"this model was not trained to read {_NOUNS[name]}; {mend}", name)
