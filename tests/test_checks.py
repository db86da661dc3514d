"""What is made of the nodes' answers before a job is submitted."""

import pytest

from inkmill import InkmillError
from inkmill.jobs import checks
from tests.support import refusal

ROOT, SERVER = "s3://bucket/mill", "http://mlflow:5000"
RECENT = {need.name: "999" for need in checks.requirements()}


def node(address="10.0.0.1", **facts):
    return checks.Answer(**{"address": address, "resources": {}, "executable": "python", "versions": RECENT} | facts)


def test_one_machine_needs_neither_storage_nor_a_server(home):
    setting = checks.judge([node(sees_home=True)], None, None, tracks=True)
    assert setting.variables == {"INKMILL_HOME": str(home)} and setting.is_this_machine


def test_the_clusters_own_storage_and_server_stand_in_for_the_users():
    own = {"own_root": ROOT, "own_tracking": SERVER, "tracking": "ConnectError"}
    setting = checks.judge([node(**own)], None, "http://127.0.0.1:5001", tracks=True)
    assert setting.variables == {"INKMILL_STORAGE": ROOT} and SERVER in setting.remarks[0]


@pytest.mark.parametrize(
    ("facts", "root", "tracking", "words"),
    [
        ({"versions": RECENT | {"python": "3.12.1", "torch": ""}}, ROOT, SERVER, ["python>=3.14 (has 3.12.1), torch"]),
        ({}, None, None, ["--storage URI", "set MLFLOW_TRACKING_URI"]),
        ({}, ROOT, "sqlite:///mlflow.db", ["no MLflow"]),
        ({"storage": "ACCESS_DENIED"}, ROOT, SERVER, [f"node 10.0.0.2 cannot use the storage {ROOT} (ACCESS_DENIED)"]),
        ({"data": {"s3://b/art": "gone"}, "tracking": "HTTP 403"}, ROOT, SERVER, ["s3://b/art (gone)", "HTTP 403"]),
        ({}, ROOT, "http://me:hunter2@mlflow", ["holds a password"]),
    ],
)
def test_all_that_is_missing_is_named(facts, root, tracking, words):
    with pytest.raises(InkmillError) as caught:
        checks.judge([node(), node("10.0.0.2", **facts)], root, tracking, tracks=True)
    assert all(word in str(caught.value) for word in words) and "hunter2" not in str(caught.value)


def test_an_address_that_is_no_dashboard_gets_one_line(folders):
    from inkmill.ports import free_port

    assert "no Ray dashboard answers" in refusal("jobs", "--address", f"127.0.0.1:{free_port()}")
    assert "such as http://127.0.0.1:8265" in refusal("jobs", "--address", "ray://127.0.0.1:10001")
    assert "add --address" in refusal("prepare", folders[0], "set", "--detach")
