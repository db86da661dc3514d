"""State at URIs: on a real S3 server, and on a store with folders, as HDFS has."""

import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inkmill
from inkmill import InkmillError, locks, ports, state_dicts, storage, transfer
from inkmill.datasets.prepare import prepare
from inkmill.engine.folder import RunFolder
from inkmill.engine.loop import Loop
from inkmill.files import files_under
from inkmill.places import Remote, place
from tests.clustered.network import BIN, answers, s3_variables
from tests.support import picture, refusal, report, wait_for, write_pictures
from tests.test_engine import after, events


@pytest.fixture(scope="module")
def bucket():
    port = ports.free_port()
    command = [BIN / "moto_server", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server, pytest.MonkeyPatch.context() as patch:
        try:
            for name, value in s3_variables(f"http://127.0.0.1:{port}").items():
                patch.setenv(name, value)
            wait_for(lambda: answers("127.0.0.1", port))
            httpx.put(f"http://127.0.0.1:{port}/pictures", timeout=60).raise_for_status()
            yield place("s3://pictures")
        finally:
            server.kill()


@pytest.fixture
def s3(bucket):
    return bucket / f"é 100% #{uuid4().hex}?"


@pytest.fixture(params=["s3", "folders"])
def remote(request, s3):
    return s3 if request.param == "s3" else place(f"mock:///{uuid4().hex}")


@pytest.fixture
def uploads(monkeypatch):
    seen, upload = [], Remote.upload
    monkeypatch.setattr(Remote, "upload", lambda self, file: (seen.append(self), upload(self, file))[1])
    return seen


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="/"), min_size=1), max_size=3))
def test_any_name_survives_the_way_through_a_uri(names):
    where = place("s3://bucket?region=eu-west-1")
    for name in names:
        where /= name
    assert place(str(where)) == place(where.as_uri()) == where


def test_uris_as_people_type_them():
    assert place("S3://bucket/my art/") == place("s3://bucket/my%20art") == place("s3://bucket") / "my art"
    assert place("file:///tmp/my%20art") == Path("/tmp/my art")
    for text in ("s3://id:hunter2@bucket/a", "abfs://a@b/c?sv=1&sig=hunter2"):
        with pytest.raises(InkmillError, match="may not hold a secret") as caught:
            place(text)
        assert "hunter2" not in str(caught.value)


def test_a_store_that_is_unknown_or_lacks_the_bucket_gets_one_line(bucket, folders):
    assert "cannot open nosuch://bucket" in refusal("prepare", "nosuch://bucket/a", "set")
    assert "s3://absent/set" in refusal("prepare", folders[0], "s3://absent/set")


def test_a_failed_write_publishes_nothing(remote):
    storage.write(remote / "a", b"good")
    for whole in (storage.whole_file(remote / "a"), storage.whole_file(remote / "b"), storage.whole_folder(remote)):
        with pytest.raises(KeyboardInterrupt), whole as partial:
            (partial / "a" if partial.is_dir() else partial).write_text("ha")
            raise KeyboardInterrupt
    assert [(file.name, file.read_bytes()) for file in remote.glob("*")] == [("a", b"good")]


def test_a_reader_sees_a_folder_whole_or_not_at_all(s3):
    def write():
        for number in range(25):
            with storage.whole_folder(s3) as partial:
                for name in ("a", storage.MANIFEST, "z"):
                    (partial / name).write_text(f"{number:02d}")

    seen = set()
    with ThreadPoolExecutor(1) as pool:
        writing, over = pool.submit(write), False
        wait_for(s3.exists)
        while not over:
            over = writing.done()
            if ((copy := transfer.cached(s3)) / storage.MANIFEST).exists():
                seen.add(tuple(file.read_text() for file in copy.iterdir()))
    assert ("24",) * 3 in seen and all(texts == texts[:1] * 3 for texts in seen)


def test_the_same_content_is_uploaded_once(remote, tmp_path, monkeypatch, uploads):
    monkeypatch.setenv("INKMILL_STORAGE", str(remote))
    first = write_pictures(tmp_path / "a" / "art" / "style", 3).parent
    second = shutil.copytree(first, tmp_path / "b" / "art", copy_function=shutil.copyfile)
    there = transfer.shared(first), prepare(first, tmp_path / "a" / "set").shared()
    uploads.clear()
    assert (transfer.shared(second), prepare(second, tmp_path / "b" / "set").shared()) == there and not uploads
    assert [file.read_bytes() for file in files_under(there[0])] == [file.read_bytes() for file in files_under(first)]
    picture(9).save(second / "style" / "0.png")
    assert transfer.shared(second) != there[0]


def test_only_one_of_many_gets_a_lease(s3, monkeypatch):
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.3)
    refused = threading.Barrier(4)

    def claim(_):
        try:
            with locks.locked(s3, wait=False):
                return refused.wait(60) >= 0
        except BlockingIOError:
            return refused.wait(60) < 0

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(claim, range(4))) == [False, False, False, True]
    assert not s3.files()


def test_a_lease_without_a_beat_lapses_and_its_holder_learns_of_it(s3, monkeypatch):
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.3)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    storage.write(s3 / "of-a-killed-process")
    with locks.locked(s3, wait=False) as lock:
        (own,) = s3.glob("*")
        assert own.name != "of-a-killed-process" and not lock.lost.is_set()
        wait_for(lambda: own.unlink(missing_ok=True) or lock.lost.is_set())


@given(st.integers(0, 12), st.integers(0, 12))
def test_a_remote_record_goes_on_from_any_offset(before, since):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("inkmill.engine.record._PAGE", 4)
        record = RunFolder(place(f"mock:///{uuid4().hex}")).record
        offsets = [record.end()]
        for step in range(before + since):
            record("figures", step=step)
            offsets.append(record.end())
        found = [(event["step"], offset) for event, offset in record.since(offsets[before])]
    assert found == list(enumerate(offsets[1:]))[before:]


def test_pictures_at_a_uri_give_the_same_data_set_and_the_same_model(s3, folders, datasets, make_recipe, tmp_path):
    for file in files_under(folders[1]):
        transfer.copy(file, s3 / "art" / file.relative_to(folders[1]).as_posix())
    storage.write(s3 / "art" / "bold" / ".DS_Store", b"\0")
    transfer.copy(Path(shutil.make_archive(tmp_path / "photos", "zip", folders[0])), s3 / "photos.zip")
    remote = prepare(s3 / "photos.zip", s3 / "photos-set"), prepare(s3 / "art", s3 / "art-set")
    assert [own.manifest.digest for own in remote] == [own.manifest.digest for own in datasets]

    folder, here = RunFolder(s3 / "run"), Loop(make_recipe("smoke", "steps=6"), RunFolder(tmp_path / "run"))
    here.run()
    Loop(make_recipe("smoke", "steps=6", data=remote), folder).run(after(3))
    (there := Loop(make_recipe("smoke", "steps=6", data=remote), folder)).run()
    assert [start["step"] for start in events(folder, "start")] == [0, 3]
    assert state_dicts.digest(there.trainer.state()) == state_dicts.digest(here.trainer.state())

    drawn = report("illustrate", folder.last, s3 / "art" / "bold" / "0.png", "--out", s3 / "drawn")["written"]
    wanted = inkmill.load(tmp_path / "run" / "last").illustrate(folders[1] / "bold" / "0.png")
    assert inkmill.images.decode(place(drawn[0]["output"]).read_bytes()).tobytes() == wanted.tobytes()
