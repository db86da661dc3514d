"""`inkmill serve` on real Ray Serve, over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
import pytest

import inkmill
from inkmill import InkmillError, images
from inkmill.pipelines import latents
from tests.support import ODD_NAME, STYLES, encoded, picture, psnr, refusal, replicas
from tests.test_images import header_only_png

PHOTO = encoded(picture(0, (333, 217), "RGBA"))


def post(url, action="illustrate", files=None, headers=None, **fields):
    files = {"photo": PHOTO} if files is None else files
    return httpx.post(f"{url}/v1/models/smoke/{action}", files=files, data=fields, headers=headers, timeout=60)


def test_health_and_models(url):
    assert httpx.get(f"{url}/healthz").status_code == 200
    styles = {model["name"]: model.get("styles") for model in inkmill.Client(url).models()}
    assert styles.items() >= {"smoke": STYLES, ODD_NAME: STYLES, "flats": None, "imported-illustrator": []}.items()


def test_all_the_illustrators_share_one_replica(server):
    assert len(replicas(server.command, "illustrator")) == 1


def test_the_port_is_bound_to_loopback_only(url):
    listeners = [
        c.laddr for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == httpx.URL(url).port
    ]
    assert {address.ip for address in listeners} == {"127.0.0.1"}


def test_seed_and_version_fix_the_reply(url):
    alone = {seed: post(url, seed=seed).content for seed in (7, 8)}
    assert alone[7] == post(url, seed=7).content != alone[8]
    with ThreadPoolExecutor(18) as pool:
        (*replies,) = pool.map(lambda seed: post(url, seed=seed, domain=3 * (seed == 9)), [7, 8, 9] * 6)
    assert [reply.status_code for reply in replies] == [200, 200, 422] * 6
    for reply, seed in zip(replies, [7, 8, 9] * 6, strict=True):
        assert seed == 9 or psnr(images.decode(reply.content), images.decode(alone[seed])) > 40
    headers = replies[0].headers
    assert (headers["content-type"], headers["x-inkmill-seed"]) == ("image/png", "7")
    assert headers["x-inkmill-model-version"] == inkmill.Client(url).models()[0]["version"]


@pytest.mark.parametrize(
    "options",
    [{}, {"style": STYLES[1], "strength": 0.5}, {"reference": picture(3), "detail": 64}, {"blend": "bold", "size": 99}],
    ids=lambda o: str(list(o)),
)
def test_the_client_draws_what_the_library_does(options, url, smoke_bundle):
    remote, local = (
        m.illustrate(PHOTO, **options) for m in (inkmill.Client(url, ODD_NAME), inkmill.load(smoke_bundle))
    )
    assert remote.mode == "RGBA" and psnr(remote, local) > 50


def test_an_encoded_style_can_be_reused(url):
    code = post(url, "encode", {"image": encoded(picture(3))}).content
    by_reference = post(url, files={"photo": PHOTO, "reference": encoded(picture(3))})
    assert post(url, files={"photo": PHOTO, "latent": code}).content == by_reference.content
    assert images.decode(by_reference.content).size == (333, 217)


@pytest.mark.parametrize(
    ("field", "request_"),
    [
        ("photo", {"files": {"photo": b""}}),
        ("photo", {"files": {"photo": PHOTO[:200]}}),
        ("photo", {"files": {"photo": header_only_png(20_000, 8_000)}}),
        ("photo", {"files": {}, "photo": "photo.png"}),
        ("photo", {"files": {}}),
        ("photo", {"files": [("photo", PHOTO), ("photo", PHOTO)]}),
        ("reference", {"files": {"photo": PHOTO, "reference": b"junk"}}),
        ("latent", {"files": {"photo": PHOTO, "latent": b"junk"}}),
        ("latent", {"files": {"photo": PHOTO, "latent": latents.to_npy(np.zeros(5))}}),
        ("seed", {"seed": "x"}),
        ("seed", {"seed": 2**70}),
        ("seed", {"files": {"photo": PHOTO, "seed": b"\xff"}}),
        ("strength", {"strength": "nan"}),
        ("strenght", {"strenght": 1}),
        ("style", {"style": "<b>\r\nnobody"}),
        ("style", {"style": "bold", "seed": 1}),
        ("detail", {"detail": 10**6}),
        ("size", {"size": 0}),
        ("blend", {"blend": "nobody"}),
        ("mix", {"mix": 0.5}),
        ("domain", {"domain": 3}),
        ("image", {"action": "encode", "files": {"image": b"junk"}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_a_4xx_that_names_the_field(field, request_, url):
    reply = post(url, **request_)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert post(url).status_code == 200


def test_the_client_raises_the_servers_message(url):
    with pytest.raises(InkmillError, match="did you mean 'smoke'"):
        inkmill.Client(url, "smoky").illustrate(PHOTO)


def test_what_cannot_be_served_is_refused_in_one_line(url, smoke_bundle):
    assert "--port" in refusal("serve", smoke_bundle, "--port", httpx.URL(url).port)
    assert "INKMILL_API_KEY" in refusal("serve", smoke_bundle, "--host", "0.0.0.0")
