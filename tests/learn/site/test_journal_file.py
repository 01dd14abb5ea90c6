"""The journal's file, whole and damaged."""

import itertools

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
    notebook = attach_notebook(pipeline)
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
    for name, loaded, original in zip(notes._fields, notebook.notes(), notes, strict=True):
        for end in ("client", "server") if name in ("contacts", "cells") else ():
            original[end][["inside", "hops"]] = 0  # no baseline has a use for them
        np.testing.assert_array_equal(loaded, original)


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        *itertools.product(["contacts", "cells", "values"], [None, 0]),
        *[("cells", slice(1)), ("values", slice(1)), ("forgotten", None)],
    ],
)
def test_a_damaged_array_is_refused_and_nothing_is_loaded(saved, tmp_path, name, kept):
    header, arrays = read_archive(saved[1], "journal")
    whole = arrays.pop(name)
    write_archive(tmp_path / "bad", header, arrays | ({} if kept is None else {name: whole[kept]}))
    notebook = notebook_of()
    with pytest.raises(InputError, match="bad: is damaged"):
        notebook.load(tmp_path / "bad")
    assert (notebook.observed, len(notebook.notes().contacts)) == (0, 0)
