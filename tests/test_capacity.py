import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkmill import InkmillError
from inkmill.capacity import Capacity, Share
from inkmill.hardware import Allotment, Hardware, Node, parse_range
from inkmill.recipes.configs import QuickConfig
from inkmill.runs.job import Resources


def machine(cores, gpus=0):
    return Hardware((Node(cores, gpus),))


def cluster(*nodes):
    return Hardware((Node(0), *nodes), clustered=True)


def test_replicas_grow_with_the_machine():
    assert Capacity().share(machine(2, 0), 4) == Share(least=1, most=1, threads=2, gpus=0)
    assert Capacity().share(machine(32, 0), 4) == Share(least=1, most=8, threads=4, gpus=0)
    assert Capacity().share(machine(32, 1), 4) == Share(least=1, most=2, threads=4, gpus=0.125)
    assert Capacity(gpus=0).share(machine(32, 1), 4).gpus == 0


@given(
    st.integers(1, 128),
    st.integers(1, 8),
    st.sampled_from([1, 3, 4]),
    st.none() | st.tuples(st.just(1), st.integers(1, 20)),
    st.none() | st.sampled_from([0.1, 0.25, 0.3, 0.5, 1]),
)
def test_every_replica_fits_on_one_of_the_gpus_or_the_request_is_refused(cores, gpus, deployments, replicas, part):
    try:
        share = Capacity(replicas=replicas, gpus=part).share(machine(cores, gpus), deployments)
    except InkmillError:
        assert part and deployments * (replicas or (1, 1))[1] > gpus * math.floor(1 / part)
    else:
        assert 0 < share.gpus <= 1 <= share.least <= share.most
        assert deployments * share.most <= gpus * math.floor(1 / share.gpus + 1e-9)


@pytest.mark.parametrize("text", ["0", "0-2", "3-1", "many", "1-", "-1"])
def test_a_range_of_replicas_starts_at_one(text):
    assert (parse_range("--replicas", "2"), parse_range("--replicas", " 1-4")) == ((2, 2), (1, 4))
    with pytest.raises(InkmillError, match="--replicas"):
        parse_range("--replicas", text)


def share_out(hardware, batch=8, **asked):
    return Resources(**asked).share_out(hardware, QuickConfig(batch=batch))


def test_a_machine_is_shared_out_and_never_overbooked():
    assert share_out(machine(8)) == Allotment(1, 1, 8, 0)
    assert share_out(machine(8, 2), workers=(2, 2)) == Allotment(2, 2, 4, 1)
    assert share_out(machine(2, 2), workers=(3, 3), gpus=0) == Allotment(3, 3, 1, 0)
    assert share_out(machine(2), workers=(1, 4)) == Allotment(2, 2, 1, 0)
    assert share_out(machine(64, 8), batch=4, workers=(1, 16)) == Allotment(4, 4, 16, 1)
    for asked in ({"workers": (3, 3)}, {"cpus": 9}, {"accelerator": "A100"}):
        with pytest.raises(InkmillError, match="this machine has 8 cores and 2 GPUs"):
            share_out(machine(8, 2), **asked)


def test_a_cluster_is_asked_for_gpus_that_it_does_not_show_yet():
    assert share_out(cluster(), workers=(1, 4)) == Allotment(1, 4, 2, 1)
    assert share_out(cluster(Node(96, 8, "A100")), workers=(1, 64), accelerator="A100") == Allotment(1, 8, 4, 1, "A100")
    assert Capacity(gpus=0.25, replicas=(1, 4)).share(cluster(), 3) == Share(least=1, most=4, threads=2, gpus=0.25)


@given(st.lists(st.builds(Node, st.integers(1, 64), st.integers(0, 8)), max_size=5), st.integers(1, 8), st.booleans())
def test_default_cores_never_cost_a_worker_its_place(nodes, most, on_gpus):
    hardware = cluster(*nodes)
    found = share_out(hardware, workers=(1, most), gpus=on_gpus)
    assert hardware.fitting(found.cpus, found.gpus) >= min(most, hardware.fitting(1, found.gpus))
