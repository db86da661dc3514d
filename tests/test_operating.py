"""A server as a team would run it: with a key, behind an alias, through faults, to a drain. Its tests run in order."""

import os
import random
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from pathlib import Path

import httpx
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import inkmill
from benchmarks.browser import CHROMIUM, chromium
from inkmill import InkmillError, bundle, images
from inkmill.tracking import Tracking
from tests.support import address, encoded, leftovers, metric, picture, psnr, refusal, replicas, started, wait_for

KEY = "a-key-for-this-test-0123456789"
KEYED = {"Authorization": f"Bearer {KEY}"}
PHOTO, QUEUE = encoded(picture(0, (200, 150))), 16


@pytest.fixture(scope="module")
def versions(smoke_bundle, tmp_path_factory):
    """Of `book`: two that draw, one that is damaged, and one that loads but overflows."""
    root, tracking, smoke = tmp_path_factory.mktemp("versions"), Tracking(), inkmill.load(smoke_bundle, device="cpu")
    folders = {number: shutil.copytree(smoke_bundle, root / number) for number in "1234"}
    smoke.model.generator.head.bias += 0.5
    bundle.write(folders["2"], smoke.model, {}, styles=smoke.styles)
    os.truncate(folders["3"] / bundle.WEIGHTS, 1000)
    smoke.model.generator.stem.conv.weight.fill_(3e38)
    bundle.write(folders["4"], smoke.model, {}, styles=smoke.styles)
    run = tracking.open_run(None, "book", {}, {})
    for number, folder in folders.items():
        tracking.register(run, "book", folder, int(number))
    promote("1")
    return folders


@pytest.fixture(scope="module")
def server(versions):
    options = "--host", "0.0.0.0", "--port", 0, "--replicas", "1-2", "--cpus", 1, "--queue", QUEUE, "--drain", 120
    with started("serve", "book@live", *options, env=os.environ | {"INKMILL_API_KEY": f"{KEY}\r\n"}) as process:
        process.url = address(process).replace("0.0.0.0", "127.0.0.1")
        yield process


def promote(version):
    tracking = Tracking()
    tracking.promote(tracking.find("book", version, None), "live")


def post(server, headers=KEYED, **request):
    request = request or {"files": {"photo": PHOTO}}
    return httpx.post(f"{server.url}/v1/models/book/illustrate", headers=headers, timeout=120, **request)


def gauge(server, name, **labels):
    return metric(server.url, name, labels, KEYED)


def health(server, path="healthz"):
    with suppress(httpx.TransportError):
        return httpx.get(f"{server.url}/{path}").status_code


@contextmanager
def under_load(server, clients):
    """Yield the list of replies, which grows meanwhile."""
    replies, enough = [], threading.Event()

    def keep_asking():
        with httpx.Client(base_url=server.url, headers=KEYED, timeout=120) as client:
            while not enough.is_set():
                replies.append(client.post("/v1/models/book/illustrate", files={"photo": PHOTO}))

    with ThreadPoolExecutor(clients) as pool:
        callers = [pool.submit(keep_asking) for _ in range(clients)]
        try:
            yield replies
        finally:
            enough.set()
    assert [caller.exception() for caller in callers] == [None] * clients


@contextmanager
def half_sent(server, count, photo=PHOTO):
    """Requests that hold their places, for want of their last byte. Yield the function that sends it."""
    request = httpx.Request("POST", f"{server.url}/v1/models/book/illustrate", headers=KEYED, files={"photo": photo})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    whole = f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.read()
    callers = [socket.create_connection(("127.0.0.1", request.url.port)) for _ in range(count)]
    for caller in callers:
        caller.sendall(whole[:-1])
    wait_for(lambda: gauge(server, "inkmill_queue_requests") == count)

    def finish():
        for caller in callers:
            caller.sendall(whole[-1:])
        return [HTTPResponse(caller) for caller in callers]

    try:
        yield finish
    finally:
        for caller in callers:
            caller.close()


def test_what_cannot_start_is_refused_in_one_line(versions):
    assert "16 or more" in refusal("serve", versions["1"], env=os.environ | {"INKMILL_API_KEY": "short"})
    assert f"{versions['3']} is damaged" in refusal("serve", versions["3"], "--port", 0) and not leftovers()


def test_only_the_key_opens_the_models(server):
    for headers in {}, {"Authorization": f"Bearer {KEY}x"}, {"Authorization": b"Bearer \xe9"}, {"Authorization": KEY}:
        replies = [httpx.get(f"{server.url}/{path}", headers=headers) for path in ("v1/models", "metrics")]
        assert [reply.status_code for reply in (*replies, post(server, headers))] == [401] * 3
    assert [health(server, path) for path in ("healthz", "livez", "", "docs")] == [200] * 4
    assert post(server, KEYED | {"Host": "inkmill.example"}).status_code == 200
    with pytest.raises(InkmillError, match="API key is missing or wrong"):
        inkmill.Client(server.url).models()
    assert inkmill.Client(server.url, api_key=KEY).illustrate(PHOTO).size == (200, 150)


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_the_studio_asks_for_the_key_and_never_shows_it(server):
    with chromium() as browser:
        (page := browser.new_page()).goto(server.url)
        for key, outcome in ("wrong", "not this server's key"), (KEY, "inkmill illustrate book/1 sample.png"):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_text(outcome)).to_be_visible(timeout=60_000)
        assert KEY not in page.content() + page.url and "Bearer $INKMILL_API_KEY" in page.inner_text("main")


def test_a_full_queue_says_when_to_return_and_the_client_does(server):
    with ThreadPoolExecutor(1) as pool:
        with half_sent(server, QUEUE):
            reply = post(server)
            assert (reply.status_code, reply.headers["retry-after"], health(server)) == (429, "2", 200)
            with pytest.raises(InkmillError, match="queue is full"):
                inkmill.Client(server.url, api_key=KEY, retry_seconds=0).illustrate(PHOTO)
            patient = pool.submit(inkmill.Client(server.url, api_key=KEY).illustrate, PHOTO)
            wait_for(lambda: gauge(server, "inkmill_requests_total", status="429") >= 3)
        assert patient.result().size == (200, 150)


def test_under_load_an_alias_moves_and_replicas_are_added_and_no_request_fails(server, versions):
    with under_load(server, 12) as replies:
        wait_for(lambda: replies)
        for version in "234":
            promote(version)
            log = next(Path(os.environ["INKMILL_HOME"]).glob(f"logs/serve-{httpx.URL(server.url).port}.log"))
            wait_for(lambda version=version, log=log: f"version {version}" in log.read_text())
        wait_for(lambda: gauge(server, "inkmill_replicas", deployment="illustrator") == 2)
    assert {reply.status_code for reply in replies} == {200}
    wanted = {number: inkmill.load(versions[number]).illustrate(PHOTO) for number in "12"}
    drawn = {(reply.headers["x-inkmill-model-version"], reply.content) for reply in replies}
    assert {version for version, _ in drawn} == {"1", "2"} and psnr(*wanted.values()) < 30
    assert min(psnr(images.decode(png), wanted[version]) for version, png in drawn) > 40
    assert gauge(server, "inkmill_model_current", version="2") == 0


def test_killed_replicas_come_back_and_their_requests_are_drawn(server):
    with under_load(server, 3) as replies:
        wait_for(lambda: replies)
        for replica in replicas(psutil.Process(server.pid), "illustrator"):
            replica.kill()
        wait_for(lambda: health(server) == 503)
        assert health(server, "livez") == 200
        wait_for(lambda: health(server) == 200)
    assert {reply.status_code for reply in replies} == {200}


def test_a_killed_ingress_comes_back_with_the_last_version_that_worked(server):
    replicas(psutil.Process(server.pid), "ingress")[0].kill()
    wait_for(lambda: health(server) == 200)
    assert post(server).headers["x-inkmill-model-version"] == "2"


def test_the_key_is_in_no_file_and_no_command_line(server, home):
    family = psutil.Process(server.pid).children(recursive=True)
    folders = home, Path(psutil.Process(server.pid).children()[0].cwd())
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert sum("serve" in file.name for file in files) > 1 and any(file.name == "raylet.out" for file in files)
    assert [file for file in files if KEY.encode() in file.read_bytes()] == []
    assert KEY not in str([process.as_dict(["cmdline"]) for process in family])


def test_sigterm_refuses_new_work_and_lets_a_slow_caller_have_a_large_picture(server):
    photo = picture(0, (4000, 3000))
    # Alpha comes back as it is, so the reply is more than a socket's buffers hold, however flat the drawing.
    photo.putalpha(Image.frombytes("L", photo.size, random.Random(0).randbytes(12_000_000)))
    with half_sent(server, 1, encoded(photo, compress_level=1)) as finish:
        server.send_signal(signal.SIGTERM)
        wait_for(lambda: health(server) == 503)
        assert post(server).status_code == 503
        (reply,) = finish()
        reply.begin()
        assert reply.length > 12_000_000
        with pytest.raises(subprocess.TimeoutExpired):
            server.wait(3)
        assert reply.status == 200 and images.decode(reply.read()).size == (4000, 3000)
    assert server.wait(60) == 0 and not leftovers() and KEY not in server.stderr.read()
