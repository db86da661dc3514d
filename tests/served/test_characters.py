"""A character model on real Ray Serve, over HTTP."""

import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from PIL import Image

import inkmill
from inkmill import images
from inkmill.pipelines import latents
from tests.support import creature, doodle, encoded, psnr, replicas, wait_for
from tests.test_generate import GIVEN

SKETCH = encoded(doodle())


def post(url, path="flats/generate", files=None, **fields):
    return httpx.post(f"{url}/v1/models/{path}", files=files, data=fields, timeout=60)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"seed": 3, "truncation": 0.5, "shift": [0, -2]},
        *({name: given} for name, given in GIVEN.items()),
        GIVEN | {"steps": 2},
    ],
    ids=lambda options: str(list(options)),
)
def test_the_client_draws_what_the_library_does(options, url, character_bundles):
    remote, local = (
        m.generate(**options) for m in (inkmill.Client(url, "flats"), inkmill.load(character_bundles["flats"]))
    )
    assert remote.mode == "RGBA" and psnr(remote, local) > 45


def test_headers_health_and_an_encoded_picture(url):
    assert httpx.get(f"{url}/healthz").status_code == 200
    assert post(url).headers["x-inkmill-seed"] == "0" and post(url, seed=7).headers["x-inkmill-seed"] == "7"
    client = inkmill.Client(url, "flats")
    assert len(client.models()[2]["palette"]) == 12 and client.encode(sketch=SKETCH).shape == (2, 40)
    by_latent = client.generate(sketch=SKETCH, latent=client.encode(creature(1)))
    assert psnr(by_latent, client.generate(sketch=SKETCH, image=creature(1))) > 60


def test_a_refine_blocks_no_draw_and_ends_when_its_caller_leaves(server):
    url, (refiner,) = server.url, replicas(server.command, "refiner")
    fields = {"steps": 1000, "objective": "reconstruction"}
    request = httpx.Request("POST", f"{url}/v1/models/flats/generate", files={"sketch": SKETCH}, data=fields)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    callers, idle = (
        [socket.create_connection((request.url.host, request.url.port)) for _ in range(20)],
        refiner.cpu_times(),
    )
    for caller in callers:  # Together they would take a quarter of an hour.
        caller.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.read())
    wait_for(lambda: refiner.cpu_times().user > idle.user + 2)
    with ThreadPoolExecutor(2) as pool:
        assert [reply.status_code for reply in pool.map(lambda f: post(url, files=f), [None, {"sketch": SKETCH}])] == [
            200
        ] * 2
    for caller in callers:
        caller.setblocking(False)
        with pytest.raises(BlockingIOError):
            caller.recv(1)
    for caller in callers:
        caller.close()
    assert post(url, files={"sketch": SKETCH}, steps=1).status_code == 200
    wait_for(lambda: not refiner.cpu_percent(0.5) > 20, 20)


def test_refining_reports_each_step_and_stops_when_asked(url, server):
    client, heard = inkmill.Client(url, "flats"), []
    picture = client.generate(image=creature(1), steps=4, on_progress=heard.append)
    assert [own.step for own in heard] == [0, 1, 2, 3, 4] and heard[4].distance < heard[1].distance
    assert heard[0].picture != heard[4].picture == post(url, files={"image": encoded(creature(1))}, steps=4).content
    heard.clear()
    cut_short = client.generate(
        image=creature(1), steps=1000, on_progress=heard.append, should_stop=lambda: len(heard) > 2
    )
    assert len(heard) == 3 and cut_short.size == picture.size
    wait_for(lambda: not replicas(server.command, "refiner")[0].cpu_percent(0.5) > 20, 20)


def test_a_traced_picture_draws_nearly_what_the_picture_does(url):
    client = inkmill.Client(url, "flats")
    layers = {layer: client.trace(creature(1), layer) for layer in ("sketch", "colors")}
    by_picture, by_layers = (images.on_white(client.generate(**given)) for given in ({"image": creature(1)}, layers))
    assert psnr(by_picture, by_layers) > 18 > psnr(by_picture, images.on_white(client.generate(image=creature(2))))


@pytest.mark.parametrize(
    ("field", "request_"),
    [
        ("sketch", {"files": {"sketch": encoded(Image.new("L", (40, 40), 255))}}),
        ("sketch", {"sketch": "a.png"}),
        ("colors", {"files": {"colors": b""}}),
        ("latent", {"files": {"latent": latents.to_npy(np.zeros(5))}}),
        ("steps", {"steps": 10}),
        ("steps", {"files": {"sketch": SKETCH}, "steps": 10**6}),
        ("objective", {"files": {"sketch": SKETCH}, "steps": 1, "objective": "best"}),
        ("truncation", {"truncation": "nan"}),
        ("shift", {"shift": "1;2"}),
        ("shift", {"shift": "nan"}),
        ("steps", {"path": "flats/refine"}),
        ("sketch", {"path": "flats/refine", "files": {"sketch": b"junk"}}),
        ("image", {"path": "flats/trace", "files": {"image": b"junk"}}),
        ("sketch", {"path": "colors/trace", "files": {"image": SKETCH}}),
        ("colours", {"files": {"colours": SKETCH}}),
        ("image", {"path": "flats/encode"}),
        ("model", {"path": "flats/illustrate", "files": {"photo": SKETCH}}),
        ("model", {"path": "smoke/generate"}),
        ("sketch", {"path": "smoke/encode", "files": {"sketch": SKETCH}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_a_4xx_that_names_the_field(field, request_, url):
    reply = post(url, **request_)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert post(url).status_code == 200
