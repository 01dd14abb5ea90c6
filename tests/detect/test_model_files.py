"""A model file is checked before any kernel indexes with it."""

import dataclasses
import io
import random
import zipfile

import numpy as np
import pytest
from tiny_model import TINY, model_of

from edgeids.detect.archive import MAX_BYTES, read_archive, write_archive
from edgeids.detect.model import load_model
from edgeids.errors import InputError


@pytest.fixture
def path(tmp_path):
    TINY.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def assert_refused(path, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load_model(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert "\n" not in str(raised.value)


def test_saving_keeps_the_model_and_always_gives_the_same_bytes(path):
    loaded, before = load_model(path), path.read_bytes()
    assert (loaded.identity, loaded.kinds) == (TINY.identity, TINY.kinds)
    loaded.save(path)
    assert path.read_bytes() == before


def test_failed_save_leaves_the_old_file_and_no_litter(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="kind"):
        dataclasses.replace(TINY, kinds=("benign", "Bad Name", "flood")).save(path)
    (path.parent / "folder").mkdir()
    with pytest.raises(InputError, match="folder: Is a directory"):
        TINY.save(path.parent / "folder")
    assert path.read_bytes() == before
    assert sorted(file.name for file in path.parent.iterdir()) == ["folder", "model.npz"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("left", child) for child in (0, -1, 2, 3)],
        *[("feature", 1), ("feature", -2), ("verdict", 3), ("verdict", -1)],
        *[("threshold", np.nan), ("confidence", np.nan), ("confidence", 2)],
    ],
)
def test_impossible_node(path, field, value):
    header, arrays = read_archive(path, "model")
    arrays["tree0"][field][0] = value
    write_archive(path, header, arrays)
    assert_refused(path, "is damaged")


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("tree0", None),
        ("tree0", np.zeros(3)),
        ("tree0", TINY.trees[0].nodes[:0]),
        ("reference", None),
        ("reference", np.ones((5, 2))),
        ("reference", np.ones((50, 3))),
        ("reference", np.full((50, 2), np.inf)),
        ("reference", np.full((50, 2), "1")),
        ("reference", np.float64(1)),
    ],
)
def test_missing_or_misshapen_array(path, name, array):
    header, arrays = read_archive(path, "model")
    del arrays[name]
    write_archive(path, header, arrays if array is None else arrays | {name: array})
    assert_refused(path, "is damaged")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "edgeids-baseline"}, "is not an edgeids model"),
        ({"version": 99}, "has format version 99"),
        ({"kinds": ["flood", "benign", "port_scan"]}, "is damaged"),
        ({"kinds": ["benign", "\x1b[2J", "flood"]}, "is damaged"),
        ({"trees": "none"}, "is damaged"),
    ],
)
def test_wrong_header(path, change, cause):
    header, arrays = read_archive(path, "model")
    write_archive(path, header | change, arrays)
    assert_refused(path, cause)


def test_feature_that_the_engine_lacks(path):
    model_of(flood=("moon_phase", 0)).save(path)
    assert_refused(path, "moon_phase")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the model was unpickled",)


def test_pickles_are_not_loaded(path):
    content = io.BytesIO()
    np.save(content, np.array([Trap()]), allow_pickle=True)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("extra.npy", content.getvalue())
    assert_refused(path, "is damaged")


def test_file_that_unpacks_past_the_limit(path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("extra.npy", bytes(MAX_BYTES))
    assert_refused(path, "unpacks to more than")


def test_cut_file(path):
    content = path.read_bytes()
    for size in range(0, len(content), 37):
        path.write_bytes(content[:size])
        assert_refused(path, "is damaged")


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    content, generator, refused = path.read_bytes(), random.Random(0), 0
    for at in [*range(0, len(content), 11), *range(len(content) - 300, len(content))]:
        for value in (generator.randrange(256), zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            path.write_bytes(content[:at] + bytes([value]) + content[at + 1 :])
            try:
                assert load_model(path).identity == TINY.identity
            except InputError:
                refused += 1
    assert refused > 1000


@pytest.mark.parametrize("usual", [np.zeros((101, 99)), np.full((101, len(TINY.tested)), np.nan)])
def test_usual_values_that_cannot_be_drawn_are_refused(tmp_path, usual):
    TINY.save(tmp_path / "model.npz")
    header, arrays = read_archive(tmp_path / "model.npz", "model")
    write_archive(tmp_path / "model.npz", header, arrays | {"usual": usual})
    with pytest.raises(InputError, match="usual values"):
        load_model(tmp_path / "model.npz")
