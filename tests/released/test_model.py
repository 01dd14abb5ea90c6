"""A model that release 0.1.0 trained."""

from released import FOLDER, PROBE, RESULTS, assert_has_all, contents, incidents

from edgeids.detect.model import load_model
from edgeids.pipeline import replay


def test_it_opens_whole():
    model, (header, arrays) = load_model(FOLDER / "model.npz"), contents("model.npz")
    assert model.identity == RESULTS["model_identity"]
    assert (list(model.kinds), model.training) == (header["kinds"], header["training"])
    assert list(model.reference.features) == header["reference"]["features"]
    loaded = {f"tree{number}": tree.nodes for number, tree in enumerate(model.trees)}
    loaded |= {"reference": model.reference.values, "usual": model.usual}
    assert loaded.keys() == arrays.keys()
    for name, stored in arrays.items():
        assert_has_all(loaded[name], stored)


def test_it_raises_the_same_alerts():
    events = replay(PROBE, model=load_model(FOLDER / "model.npz"))
    assert incidents(events) == RESULTS["alerts_with_model"]
