import json
import os
import shutil
import unicodedata
import zipfile

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps

from inkmill.datasets import sampler
from inkmill.datasets.dataset import Dataset
from inkmill.datasets.prepare import open_or_prepare, prepare
from inkmill.errors import InkmillError
from tests.support import encoded, picture, report, write_pictures

ACCENTED = "Zoë d'Été"


@pytest.fixture
def untidy(tmp_path):
    root = tmp_path / "my art"
    artist = write_pictures(root / unicodedata.normalize("NFD", ACCENTED) / "book 1", 2)
    picture(7).save(root / "LOOSE.JPG")
    (artist / "no extension").write_bytes(encoded(picture(8, mode="RGBA")))
    (artist / "cut.jpg").write_bytes(encoded(picture(9), "JPEG")[:700])
    (root / "empty.png").touch()
    for clutter in (".DS_Store", "Thumbs.db", "__MACOSX/._0.png", "._LOOSE.JPG"):
        (root / clutter).parent.mkdir(exist_ok=True)
        (root / clutter).write_bytes(b"\0\5")
    return root


def test_prepare_lists_each_unreadable_file_with_its_reason(untidy, tmp_path):
    found = report("prepare", untidy, tmp_path / "set")
    assert found["styles"] == {ACCENTED: 3, "my art": 1}
    reasons = {skipped["file"]: skipped["reason"] for skipped in found["skipped"]}
    assert reasons.keys() == {f"{ACCENTED}/book 1/cut.jpg", "empty.png"}
    assert "truncated" in reasons[f"{ACCENTED}/book 1/cut.jpg"] and "empty" in reasons["empty.png"]
    assert pq.read_table(*(tmp_path / "set").glob("pixels-*.parquet")).num_rows == 4


def test_a_zip_of_the_folder_gives_the_same_data_set(untidy, tmp_path):
    archive = shutil.make_archive(tmp_path / "upload", "zip", tmp_path, untidy.name)
    zipped, plain = prepare(tmp_path / archive, tmp_path / "a"), prepare(untidy, tmp_path / "b")
    assert (zipped.manifest.digest, zipped.names) == (plain.manifest.digest, plain.names)


def test_a_zips_names_are_never_paths(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("../outside.png", f"{tmp_path}/absolute.png", "fine.png"):
            archive.writestr(name, encoded(picture(0)))
    prepare(tmp_path / "a.zip", tmp_path / "deep" / "set")
    assert not list(tmp_path.rglob("*.png"))


def test_odd_files_in_a_folder_neither_hang_nor_crash(tmp_path):
    folder = write_pictures(tmp_path / "in", 1)
    (folder / "circle").symlink_to(folder)
    (folder / "broken.png").symlink_to("gone")
    os.mkfifo(folder / "pipe.png")
    picture(1).save(folder / os.fsdecode(b"caf\xe9.png"))
    manifest = prepare(folder, tmp_path / "set").manifest
    assert manifest.pictures == 2 and [skipped.file for skipped in manifest.skipped] == ["broken.png"]


def test_pictures_are_kept_exactly_and_only_ever_scaled_down(tmp_path, monkeypatch):
    monkeypatch.setattr("inkmill.datasets.pixels.PICTURES_PER_PART", 2)
    folder = write_pictures(tmp_path / "in", 4)
    picture(4, (600, 300)).save(folder / "4.png")
    prepared = prepare(folder, tmp_path / "set", size=100)
    assert [prepared[index].tobytes() for index in range(4)] == [picture(seed).tobytes() for seed in range(4)]
    assert prepared[4].size == (200, 100)


def test_copies_never_straddle_the_split(tmp_path):
    folder = write_pictures(tmp_path / "in" / "a", 60)
    other = write_pictures(tmp_path / "in" / "b", 0)
    for seed in range(0, 60, 2):
        copy = [picture(seed), picture(seed).resize((120, 96)), ImageOps.mirror(picture(seed))][seed % 3]
        copy.save(other / f"{seed}.jpg", quality=70)
    prepared = prepare(folder.parent, tmp_path / "set")
    held = [prepared.names[index] for indices in prepared.held_out for index in indices]
    assert len(held) == 6 and all(int(name[2:-4]) % 2 for name in held)


def test_a_folder_is_prepared_once_until_it_changes(tmp_path):
    folder, events = write_pictures(tmp_path / "in", 3), []
    first = open_or_prepare(folder, 64)
    assert open_or_prepare(folder, 64, events.append).folder == first.folder
    assert [event["kind"] for event in events] == ["prepared"]
    picture(9).save(folder / "0.png")
    assert open_or_prepare(folder, 64).manifest.digest != first.manifest.digest


def test_prepare_replaces_only_its_own_earlier_result(tmp_path):
    one, two = write_pictures(tmp_path / "one", 2), write_pictures(tmp_path / "two", 2)
    prepare(one, tmp_path / "set")
    assert prepare(write_pictures(one, 3), tmp_path / "set").manifest.pictures == 3
    for source, target in ((two, tmp_path / "set"), (two, one)):
        with pytest.raises(InkmillError, match="already exists"):
            prepare(source, target)
    assert len(list(one.iterdir())) == 3


def test_a_source_without_pictures_leaves_nothing(tmp_path):
    (write_pictures(tmp_path / "in", 0) / "notes.txt").write_text("hello")
    with pytest.raises(InkmillError, match=r"no readable picture \(notes.txt"):
        prepare(tmp_path / "in", tmp_path / "set")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_damaged_or_newer_data_set_is_named(tmp_path):
    manifest = prepare(write_pictures(tmp_path / "in", 2), tmp_path / "set").manifest
    (part,) = (tmp_path / "set").glob("pixels-*.parquet")
    part.write_bytes(b"PAR1")
    with pytest.raises(InkmillError, match="damaged"):
        Dataset(tmp_path / "set")[0]
    part.unlink()
    with pytest.raises(InkmillError, match="is missing"):
        Dataset(tmp_path / "set")
    (tmp_path / "set" / "manifest.json").write_text(json.dumps(manifest.model_dump() | {"format": 2}))
    with pytest.raises(InkmillError, match="upgrade"):
        Dataset(tmp_path / "set")


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 2**32 - 1), st.sampled_from([32, 48]))
def test_samples_fit_any_picture_and_depend_only_on_their_address(width, height, step, size):
    source = picture(0, (width, height), "RGBA")
    for cut in (lambda c: sampler.patch(c, source, size, 32, margin=0.1), lambda c: sampler.loose_crop(c, source, 32)):
        first, again = (np.asarray(cut(sampler.stream(1, step, 2))) for _ in range(2))
        assert first.shape == (32, 32, 3) and (first == again).all()
