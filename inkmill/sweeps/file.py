"""From a sweep file and `KEY=VALUE` overrides to a plan, in which every value has been tried on the config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from inkmill import config, launch, storage
from inkmill.errors import InkmillError, about, suggest
from inkmill.locate import locate
from inkmill.places import Place
from inkmill.recipes.configs import RECIPES, RecipeConfig
from inkmill.runs.data import relocated
from inkmill.sweeps.plan import DATA, Plan, Settings
from inkmill.sweeps.space import Dimension, Point, Value, dimensions

READY_MADE = launch.APPLICATION / "tuning" / "sweeps"
_DATA_KEYS = [key for groups in DATA.values() for group in groups for key in group]
_OWN_KEYS = {*Settings.model_fields, *_DATA_KEYS, "data", "search"}
_CONFIG_KEYS = {"preset", *(key for own in RECIPES.values() for recipe in own.values() for key in recipe().flat())}


def ready_made() -> dict[str, Path]:
    return {path.stem: path for path in sorted(READY_MADE.glob("*.yaml"))}


def read(file: Path, overrides: Sequence[str] = ()) -> Plan:
    """`file` may be a ready-made sweep's name."""
    if not file.is_file() and str(file) in ready_made():
        file = ready_made()[str(file)]
    elif not file.exists():
        raise InkmillError(f"{file} is neither a file nor a ready-made sweep; {suggest(file.stem, ready_made())}")
    values, search = _parse(file)
    _override(values, search, overrides)
    for key in (*values, *search):
        if key not in _CONFIG_KEYS | _OWN_KEYS:
            raise InkmillError(f"unknown key {key!r}; {suggest(key, _CONFIG_KEYS | _OWN_KEYS)}")
    for key in search.keys() & _OWN_KEYS:
        raise InkmillError(f"{key} cannot be searched; search config keys, or preset")
    if not search:
        raise InkmillError(f"{file} leaves nothing to search; add keys under `search:`")
    if not any(values.get(key) or key in search for key in config.BUDGET_KEYS):
        raise InkmillError(f"{file} gives a trial no budget; add `minutes: 5`, or --minutes")
    settings = _settings(values)
    inherited = {}
    if settings.init:
        from inkmill.runs import init

        inherited = init.shape_keys(locate(settings.init).folder, settings.train)
    plan = Plan(
        **dict(settings),
        data=_data(settings, values),
        keys={key: _anchored(key, value) for key, value in values.items() if key not in _OWN_KEYS},
        search={
            key: own.model_copy(update={"values": [_anchored(key, value) for value in own.values]})
            for key, own in search.items()
        },
        inherited=inherited,
    )
    return _checked(plan)


def _parse(file: Path) -> tuple[dict[str, Any], dict[str, Dimension]]:
    root = config.compose(file)
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    sections = [node for name, node in pairs if name.value == "search"]
    pairs[:] = [(name, node) for name, node in pairs if name.value != "search"]
    search: dict[str, Dimension] = {}
    with about(file):
        for key, dimension in (found for section in sections for found in dimensions(section)):
            if search.setdefault(key, dimension) is not dimension:
                raise InkmillError(f"{key} is searched twice; keep one")
    return config.keys_of(root, file), search


def _override(values: dict[str, Any], search: dict[str, Dimension], overrides: Sequence[str]) -> None:
    """A plain value fixes a key, even a searched one. One such as `{log: [1, 9]}` searches it."""
    given = dict(map(config.override, overrides))
    if given.keys() & config.BUDGET_KEYS:
        for key in config.BUDGET_KEYS:
            values.pop(key, None)
    for key, text in given.items():
        if text and text.startswith("{") and key not in _DATA_KEYS:
            try:
                search |= dimensions(next(yaml.compose_all(text, yaml.SafeLoader)), (key,))
            except yaml.YAMLError:
                raise InkmillError(f"{key}={text} cannot be read; write it as '{key}={{choice: [a, b]}}'") from None
        else:
            values[key] = text
            search.pop(key, None)


def _settings(values: dict[str, Any]) -> Settings:
    if not values.get("train"):
        raise InkmillError("the sweep does not say what to train; add `train: illustrator` or `train: characters`")
    try:
        return Settings.model_validate({key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InkmillError(f"{first['loc'][0]}={first['input']!r} is not valid: {first['msg']}") from None


def _data(settings: Settings, values: dict[str, Any]) -> dict[str, Place]:
    needed, optional = DATA[settings.train]
    data = {key: storage.typed_place(values[key]).absolute() for key in _DATA_KEYS if values.get(key)}
    if values.get("data") == "sample" and settings.train == "illustrator":
        from inkmill.demo import sample

        data = {**sample.write(), **data}
    elif values.get("data"):
        raise InkmillError(f"`data` takes only `sample`, for an illustrator; name your own as {' and '.join(needed)}")
    for key in data.keys() - {*needed, *optional}:
        raise InkmillError(f"`train: {settings.train}` does not use {key}; leave it out")
    if missing := [f"--{key} DATA" for key in needed if key not in data]:
        raise InkmillError(f"the sweep has no pictures; add {' '.join(missing)}")
    return data


def _anchored(key: str, value: Value) -> Value:
    """Trials run in another folder, so a path is made absolute."""
    return relocated(key, value, lambda file: file.absolute()) or value


def _checked(plan: Plan) -> Plan:
    def tried(*points: Point) -> RecipeConfig:
        """The first of these that is valid. A value may need another key's, as a crop needs a size."""
        faults = []
        for point in points:
            try:
                found = plan.config(point)
                plan.resources.require_fit(found)
                plan.source().check(found)
            except InkmillError as error:
                faults.append(error)
            else:
                return found
        raise faults[0]

    tried({})
    corners = [{key: own.values[end] for key, own in plan.search.items()} for end in (0, -1)]
    for point in plan.grid():
        tried(point, *(corner | point for corner in corners))
    search = {}
    for key, own in plan.search.items():
        for value in own.values:
            found = tried(*(others | {key: value} for others in ({}, *corners))).flat().get(key)
        search[key] = own.model_copy(update={"whole": not own.listed and isinstance(found, int)})
    plan.count()
    return plan.model_copy(update={"search": search})
