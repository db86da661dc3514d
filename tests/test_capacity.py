import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkmill import InkmillError
from inkmill.capacity import Capacity, Share, parse_replicas


def test_replicas_grow_with_the_machine():
    assert Capacity().share(2, 0, 4) == Share(least=1, most=1, threads=2, gpus=0)
    assert Capacity().share(32, 0, 4) == Share(least=1, most=8, threads=4, gpus=0)
    assert Capacity().share(32, 1, 4) == Share(least=1, most=2, threads=4, gpus=0.125)
    assert Capacity(gpus=0).share(32, 1, 4).gpus == 0


@given(
    st.integers(1, 128),
    st.integers(1, 8),
    st.sampled_from([1, 3, 4]),
    st.none() | st.tuples(st.just(1), st.integers(1, 20)),
    st.none() | st.sampled_from([0.1, 0.25, 0.3, 0.5, 1]),
)
def test_every_replica_fits_on_one_of_the_gpus_or_the_request_is_refused(cores, gpus, deployments, replicas, part):
    try:
        share = Capacity(replicas=replicas, gpus=part).share(cores, gpus, deployments)
    except InkmillError:
        assert part and deployments * (replicas or (1, 1))[1] > gpus * math.floor(1 / part)
    else:
        assert 0 < share.gpus <= 1 <= share.least <= share.most
        assert deployments * share.most <= gpus * math.floor(1 / share.gpus + 1e-9)


@pytest.mark.parametrize("text", ["0", "0-2", "3-1", "many", "1-", "-1"])
def test_a_range_of_replicas_starts_at_one(text):
    assert (parse_replicas("2"), parse_replicas(" 1-4")) == ((2, 2), (1, 4))
    with pytest.raises(InkmillError, match="--replicas"):
        parse_replicas(text)
