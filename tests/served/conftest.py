"""One server with the default settings, for this whole folder."""

import shutil
import signal
from dataclasses import dataclass

import psutil
import pytest
import torch

from benchmarks.browser import CHROMIUM, chromium
from inkmill import bundle
from inkmill.networks.characters import CharacterArchitecture, CharacterModel
from inkmill.networks.illustrators import MissGanArchitecture, MissGanModel
from inkmill.networks.stylegan import Shape
from tests.support import ODD_NAME, address, contacted, leftovers, started, tracer


@dataclass
class Served:
    url: str
    command: psutil.Process


@pytest.fixture(scope="package", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INKMILL_HOME", str(folder := tmp_path_factory.mktemp("home")))
        patch.delenv("INKMILL_API_KEY", raising=False)
        yield folder


def bare_models():
    """As `inkmill import` makes them: without named styles, and without encoders."""
    torch.manual_seed(0)
    shape = Shape(widths=(8, 8, 8, 8), latent=8, mapping_layers=1, channels=3, classes=0)
    return {
        "imported-illustrator": MissGanModel(MissGanArchitecture(generator="missgan", size=32, domains=2), 0),
        "imported-characters": CharacterModel(CharacterArchitecture(generator=shape)),
    }


@pytest.fixture(scope="package")
def server(smoke_bundle, character_bundles, home):
    second = shutil.copytree(smoke_bundle, home / ODD_NAME)
    models = smoke_bundle, second, character_bundles["flats"], character_bundles["colors"]
    for name, model in bare_models().items():
        bundle.write(home / name, model, {})
        models += (home / name,)
    with started("serve", *models, "--port", 0, before=tracer(home / "trace")) as process:
        url = address(process)
        (command,) = psutil.Process(process.pid).children()
        try:
            yield Served(url, command)
        finally:
            command.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0 and not leftovers()
    assert contacted(home / "trace") == {"loopback"}


@pytest.fixture(scope="package")
def url(server):
    return server.url


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with chromium() as own:
        yield own
