"""The journal's file, whole and damaged."""

import numpy as np
import pytest
from homes import SMALL

from edgeids.capture.stream import CaptureStream
from edgeids.detect.archive import read_archive, write_archive
from edgeids.errors import InputError
from edgeids.learn.site.captures import attach_notebook
from edgeids.pipeline import Pipeline


def notebook_of(*captures):
    pipeline = Pipeline(config=SMALL)
    notebook = attach_notebook(pipeline, SMALL)
    list(pipeline.run(CaptureStream(captures)))
    return notebook


@pytest.fixture(scope="module")
def saved(week, tmp_path_factory):
    notebook, path = notebook_of(week[0]), tmp_path_factory.mktemp("journal") / "journal.npz"
    notebook.snapshot().save(path)
    return notebook.notes(), path


def test_what_is_loaded_is_what_was_saved(saved):
    notes, path = saved
    (notebook := notebook_of()).load(path)
    assert len(notes.cells) > 20
    for loaded, original in zip(notebook.notes(), notes, strict=True):
        np.testing.assert_array_equal(loaded, original)


@pytest.mark.parametrize(
    "name", ["contacts", "cells", "values", "contact_slots", "cell_slots", "cell_directory"]
)
@pytest.mark.parametrize("kept", [None, 0, slice(1)], ids=["missing", "one item", "cut short"])
def test_a_damaged_array_is_refused_and_nothing_is_loaded(saved, tmp_path, name, kept):
    header, arrays = read_archive(saved[1], "journal")
    whole = arrays.pop(name)
    write_archive(tmp_path / "bad", header, arrays | ({} if kept is None else {name: whole[kept]}))
    notebook = notebook_of()
    with pytest.raises(InputError, match="bad: is damaged"):
        notebook.load(tmp_path / "bad")
    assert (notebook.observed, len(notebook.notes().contacts)) == (0, 0)
