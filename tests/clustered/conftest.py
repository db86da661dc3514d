import httpx
import pytest

from tests.clustered.network import Network, why_not


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """This process has the laptop's variables, and commands run in the laptop's namespace."""
    if reason := why_not():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("network")
    with Network(folder, tmp_path_factory.getbasetemp()) as built, pytest.MonkeyPatch.context() as patch:
        built.build()
        own = {"RAY_AUTH_TOKEN": built.token, "MLFLOW_TRACKING_URI": built.mlflow, "INKMILL_STORAGE": built.storage}
        for name, value in (built.s3 | own).items():
            patch.setenv(name, value)
        httpx.put(f"{built.s3['AWS_ENDPOINT_URL']}/studio", timeout=60).raise_for_status()
        yield built
