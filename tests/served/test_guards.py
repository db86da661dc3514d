"""Who is answered, how much they may send, and what happens when too many ask."""

import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks.callers import Call, burst, sustained
from tests.served.test_illustrator import PHOTO, post
from tests.support import encoded, metric, picture, wait_for

LIMIT = 64 * 2**20


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "{url}"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # Through a tunnel.
        ({"Host": "[::1]:8000"}, 200),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "elsewhere.example", "Origin": "http://elsewhere.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.elsewhere.example"}, 403),
    ],
    ids=str,
)
def test_only_our_own_pages_are_answered(headers, status, url):
    headers = {name: value.format(url=url) for name, value in headers.items()}
    for reply in httpx.get(f"{url}/v1/models", headers=headers), post(url, headers=headers):
        assert reply.status_code == status and "access-control-allow-origin" not in reply.headers


def test_a_link_from_elsewhere_opens_the_studio_but_no_frame_can_hold_it(url):
    reply = httpx.get(url, headers={"Sec-Fetch-Site": "cross-site"})
    assert reply.status_code == 200 and "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_a_path_or_an_address_is_never_opened(url, smoke_bundle, tmp_path):
    picture(0).save(tmp_path / "photo.png")
    for text in tmp_path / "photo.png", f"{url}/studio/sample.png":
        assert post(url, files={}, photo=str(text)).json()["field"] == "photo"
    assert httpx.post(f"{url}/v1/models/{str(smoke_bundle).replace('/', '%2F')}/illustrate").status_code == 404


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_over_the_limit_is_refused_by_its_field(declared, url):
    request = httpx.Request("POST", f"{url}/v1/models/smoke/illustrate", files={"photo": PHOTO.ljust(LIMIT + 1)})
    body, headers = request.read(), {"Content-Type": request.headers["content-type"]}
    pieces = (body[start : start + 2**20] for start in range(0, len(body), 2**20))
    reply = httpx.post(request.url, content=body if declared else pieces, headers=headers, timeout=60)
    assert (reply.status_code, reply.json()["field"]) == (413, "photo") and "64 MB" in reply.text
    assert post(url).status_code == 200


def test_a_body_just_under_the_limit_is_drawn(url):
    assert post(url, files={"photo": PHOTO.ljust(LIMIT - 1000)}).content == post(url).content


def test_a_declared_length_is_refused_without_waiting_for_the_body(url):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=20) as caller:
        head = "Host: localhost\r\nContent-Type: multipart/form-data; boundary=x\r\nContent-Length: 9000000000"
        caller.sendall(f"POST /v1/models/smoke/illustrate HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert caller.recv(100).startswith(b"HTTP/1.1 413")


def test_options_outside_a_form_are_not_silently_ignored(url):
    generate = f"{url}/v1/models/flats/generate"
    assert httpx.post(generate, json={"seed": 3}).status_code == 415
    assert httpx.post(generate, params={"seed": 3}).json()["field"] == "seed"


def test_32_clients_are_all_served_and_500_at_once_are_served_or_told_to_wait(url):
    call = Call(httpx.Request("POST", f"{url}/v1/models/smoke/illustrate", files={"photo": encoded(picture(0))}))
    assert sustained(call, 32, 3)[1].keys() == {200}
    statuses = burst(call, 500)
    assert statuses.keys() <= {200, 429} and statuses[200] >= 128
    wait_for(lambda: metric(url, "inkmill_queue_requests") == 0)


def test_a_request_has_one_id_in_its_reply_and_in_the_log_and_is_counted(url, home):
    count = "inkmill_requests_total", {"model": "smoke", "action": "illustrate", "status": "200"}
    made, before = post(url).headers["x-request-id"], metric(url, *count)
    assert post(url, headers={"X-Request-ID": "from-the-gateway"}).headers["x-request-id"] == "from-the-gateway"
    assert metric(url, *count) == before + 1
    (log,) = home.glob("logs/serve-*.log")
    wait_for(lambda: all(f"{own} 200 illustrate 'smoke'" in log.read_text() for own in (made, "from-the-gateway")))


@pytest.mark.parametrize(("model", "actions"), [("smoke", "illustrate|encode|models$|z$|metrics"), ("flats", "e$")])
def test_schemathesis_finds_no_server_error_and_nothing_undocumented(model, actions, url, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.name" = "{model}"\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", "--checks", checks]
    options = ["--include-path-regex", actions, "--phases", "coverage,fuzzing", "--seed", "0", "--max-examples", "20"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
