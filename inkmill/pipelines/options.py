"""The limits of the drawing options. They need no model, so the command line checks them before loading one."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Literal, get_args

from inkmill.errors import InkmillError, suggest

MAX_SEED = 2**32 - 1
DETAIL_RANGE = (32, 2048)
SIZE_RANGE = (16, 16384)
MAX_STEPS = 1000
DIRECTIONS, MAX_SHIFT = 8, 4

Objective = Literal["reconstruction", "relabel"]
Start = Literal["encoder", "random"]
Layer = Literal["sketch", "colors"]

_SHIFT_MEND = f"shift takes up to {DIRECTIONS} numbers from -{MAX_SHIFT} to {MAX_SHIFT}; write them as in 1.5,0,-2"


def check_illustrate(
    *,
    strength: float,
    detail: int | None,
    size: int | None,
    blend: str | None,
    mix: float | None,
    seed: int | None,
    **other_styles: object,
) -> None:
    _require_one("choose the style", seed=seed, **other_styles)
    _require_share("strength", strength)
    _require_whole("seed", seed, 0, MAX_SEED)
    _require_whole("detail", detail, *DETAIL_RANGE)
    _require_whole("size", size, *SIZE_RANGE)
    if mix is not None:
        _require_share("mix", mix)
        if blend is None:
            raise InkmillError("mix is the share of a second style; name that style with blend", "mix")


def check_generate(
    *,
    seed: int,
    steps: int,
    truncation: float,
    shift: Sequence[float],
    objective: str | None,
    start: str,
    **given: object,
) -> None:
    """`given` are `sketch`, `colors`, `image` and `latent`."""
    _require_whole("seed", seed, 0, MAX_SEED)
    _require_whole("steps", steps, 0, MAX_STEPS)
    _require_share("truncation", truncation)
    if len(shift) > DIRECTIONS or not all(isinstance(by, Real) and -MAX_SHIFT <= by <= MAX_SHIFT for by in shift):
        raise InkmillError(_SHIFT_MEND, "shift")
    _require_among("objective", objective, get_args(Objective))
    _require_among("start", start, get_args(Start))
    for name, other in (("image", given["image"]), ("start", start == "random" or None)):
        _require_one("choose w+", **{name: other}, latent=given["latent"])
    targets = [name for name in ("sketch", "colors", "image") if given[name] is not None]
    if steps and not targets:
        raise InkmillError("steps refine towards an input; give a sketch, colors or an image, or no steps", "steps")
    if not steps and (objective or start == "random"):
        field = "objective" if objective else "start"
        raise InkmillError(f"{field} is for refining; add steps, such as 100", field)
    if objective == "relabel" and targets == ["image"]:
        raise InkmillError("relabel needs a sketch or colors; an image is refined by reconstruction", "objective")


def parse_shift(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")] if text.strip() else []
    except ValueError:
        raise InkmillError(_SHIFT_MEND, "shift") from None


def check_encode(**given: object) -> str:
    """The name of the one input."""
    _require_one("give a latent", **given)
    for name, value in given.items():
        if value is not None:
            return name
    raise InkmillError("there is nothing to encode; give an image, a sketch or colors", "image")


def check_trace(layer: str, sketch: object) -> None:
    _require_among("layer", layer, get_args(Layer))
    if sketch is not None and layer != "colors":
        raise InkmillError("a sketch parts the colours; ask for the layer colors, or leave it out", "sketch")


def _require_one(does: str, **choices: object) -> None:
    given = [name for name, value in choices.items() if value is not None]
    if len(given) > 1:
        raise InkmillError(f"{' and '.join(given)} each {does}; give only one", given[-1])


def _require_share(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise InkmillError(f"{name} {value!r} is out of range; give a number from 0 to 1", name)


def _require_whole(name: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= value <= most):
        raise InkmillError(f"{name} {value!r} is out of range; give a whole number from {least} to {most}", name)


def _require_among(name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise InkmillError(f"unknown {name} {value!r}; {suggest(str(value), choices)}", name)
