import importlib.util
import shutil
import sys
from functools import partial

import pytest
from hypothesis import settings

from inkmill import config, recipes
from inkmill.datasets import labelling
from inkmill.datasets.prepare import prepare
from inkmill.engine import chain, stages
from inkmill.engine.device import Compute
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.pretrained import find_vgg
from tests.support import ROOT, SHARED, STYLES, TINY_PAPER, write_creatures, write_pictures

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


# These start first, so that neither process is left with a long one at the end.
LONGEST = ["clustered", "test_readme.py", "test_sweep.py", "served", "test_presets.py", "test_train.py"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file, or a folder that shares a server, stays in one process."""
    groups = {item: item.path.relative_to(ROOT / "tests").parts[0] for item in items}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: [*LONGEST, groups[item]].index(groups[item]))


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """Each test file has its own, with a name that a URI must escape."""
    folder = tmp_path_factory.mktemp("home") / "ink mill é"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INKMILL_HOME", str(folder))
        for name in ("MLFLOW_TRACKING_URI", "INKMILL_API_KEY"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    for number, style in enumerate(STYLES):
        write_pictures(root / "art" / style, 10, first_seed=100 * (number + 1))
    return write_pictures(root / "photos", 20), root / "art"


@pytest.fixture(scope="session")
def datasets(folders, tmp_path_factory):
    return tuple(prepare(folder, tmp_path_factory.mktemp("prepared")) for folder in folders)


@pytest.fixture(scope="session")
def vgg():
    return find_vgg()


@pytest.fixture(scope="session")
def make_recipe(datasets, vgg):
    def make(preset="smoke", *overrides, data=datasets):
        keys = config.resolve("illustrator", *config.gather("illustrator", preset, None, overrides))
        materials = recipes.Materials(tuple(dataset.folder for dataset in data), vgg)
        return recipes.build(keys, materials, Compute.choose("cpu", keys.precision))

    return make


@pytest.fixture(scope="session")
def smoke_bundle(make_recipe, tmp_path_factory):
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    Loop(make_recipe(), folder).run()
    return folder.last.rename(folder.path / "smoke")


@pytest.fixture(scope="session")
def creatures(tmp_path_factory):
    return write_creatures(tmp_path_factory.mktemp("pictures") / "creatures", 20)


@pytest.fixture(scope="session")
def make_stages(creatures, vgg, tmp_path_factory):
    """A character config, and the function that builds its stages."""
    prepared = prepare(creatures, tmp_path_factory.mktemp("prepared"))

    def make(preset="smoke", *overrides, data=prepared, init=None, **labels):
        keys = config.resolve("characters", *config.gather("characters", preset, None, overrides))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("INKMILL_HOME", str(prepared.folder.with_name("casts")))
            materials = recipes.Materials((labelling.label(keys, data, **labels).folder,), vgg, init)
        return keys, partial(recipes.build, keys, materials, Compute.choose("cpu", keys.precision))

    return make


@pytest.fixture(scope="session")
def character_runs(make_stages, tmp_path_factory):
    """The run folders of the smoke preset, and of a narrow `paper` with each kind of label."""
    settings = {"flats": ["smoke"]} | {label: [*TINY_PAPER, f"label={label}"] for label in ("sketch", "colors")}
    folders = {name: RunFolder(tmp_path_factory.mktemp(name)) for name in settings}
    for name, folder in folders.items():
        chain.run(*make_stages(*settings[name]), folder)
    return folders


@pytest.fixture(scope="session")
def character_bundles(character_runs):
    return {
        name: shutil.copytree(folder.bundle(stages.endings(folder)[-1]), folder.path / name)
        for name, folder in character_runs.items()
    }


@pytest.fixture(scope="session")
def original():
    """An oracle's checkpoint, as the original code saves it."""
    if not SHARED.is_dir():
        pytest.skip("needs the oracles in ../shared")
    spec = importlib.util.spec_from_file_location("oracle_checkpoint", SHARED / "oracles" / "checkpoint.py")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        spec.loader.exec_module(module)
    return lambda case: module.checkpoint(SHARED / "oracles" / f"{case}.json")
