"""From defaults, a preset, a YAML file and `KEY=VALUE` overrides, in that order, to one frozen config."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from inkmill.errors import InkmillError, suggest
from inkmill.recipes.configs import RECIPES, Kind, RecipeConfig

PRESETS = Path(__file__).parent / "presets"
BUDGET_KEYS = frozenset({"steps", "minutes"})
MAX_FILE_BYTES = 2**16


def preset_names(kind: Kind) -> list[str]:
    return sorted(path.stem for path in (PRESETS / kind).glob("*.yaml"))


def gather(
    kind: Kind, preset: str | None = None, file: Path | None = None, overrides: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """The layers of dotted keys that the user gave, weakest first."""
    return [_preset(kind, preset) if preset else {}, _read(file) if file else {}, dict(map(override, overrides))]


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """A layer that sets a budget replaces the whole budget beneath it."""
    values: dict[str, Any] = {}
    for layer in layers:
        values |= (dict.fromkeys(BUDGET_KEYS) if BUDGET_KEYS & layer.keys() else {}) | dict(layer)
    return values


def resolve(kind: Kind, *layers: Mapping[str, Any]) -> RecipeConfig:
    values, recipes = merged(*layers), RECIPES[kind]
    recipe = values.get("recipe", next(iter(recipes)))
    if recipe not in recipes:
        raise InkmillError(f"unknown recipe {recipe!r}; {suggest(str(recipe), recipes)}")
    known = recipes[recipe]().flat()
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key not in known:
            raise _unknown(key, recipe, recipes)
        *sections, leaf = key.split(".")
        branch = nested
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[leaf] = value
    try:
        return recipes[recipe].model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        key, reason = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise InkmillError(f"{key}={first['input']!r} is not valid: {reason}" if key else reason) from None


def _unknown(key: str, recipe: str, recipes: Mapping[str, type[RecipeConfig]]) -> InkmillError:
    for other, preset in zip(recipes.values(), ("the default preset", "--preset paper"), strict=True):
        if key in other().flat():
            return InkmillError(f"the {recipe} recipe has no key {key!r}; it belongs to {preset}")
    return InkmillError(f"unknown key {key!r}; {suggest(key, recipes[recipe]().flat(), most=40)}")


def _preset(kind: Kind, name: str) -> dict[str, Any]:
    if name not in preset_names(kind):
        raise InkmillError(f"unknown preset {name!r}; {suggest(name, preset_names(kind))}")
    return _read(PRESETS / kind / f"{name}.yaml")


def override(text: str) -> tuple[str, str | None]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InkmillError(f"{text!r} is neither an option nor KEY=VALUE; write an override as weights.content=0.5")
    return key.strip(), scalar(value)


def scalar(text: str) -> str | None:
    """Values stay text until their key's type reads them, so YAML's guesses (`1e-4`, `no`, `010`) play no part."""
    return None if text.strip().lower() in ("", "null", "none", "~") else text.strip()


def _read(file: Path) -> dict[str, Any]:
    return keys_of(compose(file), file)


def compose(file: Path) -> yaml.Node:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InkmillError(f"{file} is larger than the limit of 64 KiB; give a YAML file of config keys")
        root = yaml.compose(file.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise InkmillError(f"cannot read {file} ({error.strerror}); check the path") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InkmillError(
            f"{file}, line {line}: {error.problem}; write `key: value`, with no tab or no-break space"
        ) from None
    except yaml.YAMLError:
        raise InkmillError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    if root is None:
        raise InkmillError(f"{file} holds no keys; write some as `key: value`")
    return root


def keys_of(root: yaml.Node, file: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value, line in _leaves(root, file):
        if key in values:
            raise InkmillError(f"{file}, line {line}: {key} is set twice; keep one")
        values[key] = value
    return values


def _leaves(node: yaml.Node, file: Path, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str | None, int]]:
    line = node.start_mark.line + 1
    if isinstance(node, yaml.ScalarNode) and path:
        yield ".".join(path), scalar(node.value), line
    elif isinstance(node, yaml.MappingNode) and len(path) < 2:
        for key, value in node.value:
            yield from _leaves(value, file, (*path, str(key.value)))
    else:
        raise InkmillError(f"{file}, line {line}: expected `key: value`, with one value a key")
