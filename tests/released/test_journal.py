"""A journal that the daemon of release 0.1.0 kept."""

import numpy as np
from released import FOLDER, PROBE, assert_has_all, contents

from edgeids.capture.stream import CaptureStream
from edgeids.config import Config
from edgeids.detect.anomaly.space import KEPT, to_points
from edgeids.detect.baseline import load_baseline
from edgeids.learn.site.captures import attach_notebook
from edgeids.learn.site.fitting import fit_baseline
from edgeids.pipeline import Pipeline


def resumed(path=FOLDER / "journal.npz"):
    pipeline = Pipeline(config=Config(memory_mb=8))
    (notebook := attach_notebook(pipeline)).load(path)
    return pipeline, notebook


def test_it_opens_whole_and_is_saved_whole(tmp_path):
    header, arrays = contents("journal.npz")
    resumed()[1].snapshot().save(tmp_path / "again")
    for _, notebook in (resumed(), resumed(tmp_path / "again")):
        notes = notebook.notes()
        assert (notes.observed, notes.flows) == (header["observed"], header["flows"])
        assert notebook.snapshot().incidents == header["incidents"] != {}
        assert_has_all(notes.contacts, arrays["contacts"])
        assert_has_all(notes.cells, arrays["cells"])
        assert_has_all(notes.values[:, [*map(KEPT.index, header["names"])]], arrays["values"])


def test_it_gives_the_same_baseline():
    old = load_baseline(FOLDER / "fitted-to-journal.npz")
    new = fit_baseline(resumed()[1].notes()._replace(features=old.facts.features))
    assert sorted(new.habits.tolist()) == sorted(old.habits.tolist())
    points = (to_points(each.reference.values, old.facts.features) for each in (new, old))
    np.testing.assert_array_equal(*points)


def test_known_contacts_go_on_in_their_entries():
    pipeline, notebook = resumed()
    before = notebook.notes()
    list(pipeline.run(CaptureStream([PROBE])))
    after = notebook.notes()
    assert len(after.contacts) == len(before.contacts)
    is_beacon = before.contacts["service"] & 0xFFFF == 7777
    assert after.contacts["flows"][is_beacon].tolist() == [28]
    assert after.cells["flows"][: len(before.cells)].sum() > before.cells["flows"].sum() + 28
