"""One searched key's values, and how a sweep file writes them."""

import math
from collections.abc import Iterator
from typing import Literal, get_args

import yaml
from pydantic import BaseModel

from inkmill import config
from inkmill.errors import InkmillError, suggest

type Value = str | int | float | None
type Point = dict[str, Value]
Form = Literal["range", "log", "choice", "grid"]


class Dimension(BaseModel, frozen=True):
    form: Form
    values: list[Value]  # A range's two ends, or every option.
    whole: bool = False  # A range of integers.

    @property
    def listed(self) -> bool:
        return self.form in ("choice", "grid")

    @property
    def ends(self) -> tuple[float, float]:
        """Of a range."""
        low, high = (float(str(end)) for end in self.values)
        return low, high


def dimensions(node: yaml.Node, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Dimension]]:
    """Those under `search:`. As in a config file, a key is dotted or nested."""
    key, where = ".".join(path) or "search", f"line {node.start_mark.line + 1}"
    if not isinstance(node, yaml.MappingNode) or not node.value or len(path) > 2:
        example = "{range: [0, 2]}, {log: [0.1, 10]}, {choice: [a, b]} or {grid: [a, b]}"
        raise InkmillError(f"{where}: {key} does not say how to search; give {'it' if path else 'each key'} {example}")
    names = [str(name.value) for name, _ in node.value]
    if path and len(names) == 1 and isinstance(listing := node.value[0][1], yaml.SequenceNode) and key != "weights":
        yield key, _dimension(names[0].lower(), listing, f"{where}: {key}")
    elif path and (forms := [name for name in names if name in get_args(Form)]):
        raise InkmillError(f"{where}: {key} needs one list; write it as {{{forms[0]}: [a, b]}}")
    else:
        for name, (_, inner) in zip(names, node.value, strict=True):
            yield from dimensions(inner, (*path, name))


def _dimension(form: str, listing: yaml.SequenceNode, subject: str) -> Dimension:
    if form not in get_args(Form):
        raise InkmillError(f"{subject} has the unknown form {form!r}; {suggest(form, get_args(Form))}")
    if not listing.value or not all(isinstance(item, yaml.ScalarNode) for item in listing.value):
        raise InkmillError(f"{subject} needs a list of plain values; write it as {{{form}: [a, b]}}")
    texts = [config.scalar(item.value) for item in listing.value]
    if form in ("choice", "grid"):
        if len(set(texts)) < len(texts):
            raise InkmillError(f"{subject} lists a value twice; keep one, and write decimals with a point")
        return Dimension.model_validate({"form": form, "values": texts})
    try:
        low, high = (float(text or "") for text in texts)
    except ValueError:
        raise InkmillError(f"{subject} needs two numbers; write them as {{{form}: [0.5, 2]}}") from None
    if not -math.inf < low < high < math.inf:
        raise InkmillError(f"{subject} runs from {low:g} to {high:g}; give two finite numbers, the lower first")
    if form == "log" and low <= 0:
        raise InkmillError(f"{subject} is a log range from {low:g}; start it above 0, or use `range`")
    return Dimension.model_validate({"form": form, "values": [low, high]})
