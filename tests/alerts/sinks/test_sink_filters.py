"""Which events a sink gets."""

import json

from outlets import incident, new_device, numbers


def test_each_sink_chooses_its_phases_and_kinds(dispatch, tmp_path):
    choices = {
        "default": ({}, [1, 1, 1, 1, 2]),
        "ends": ({"phases": ["open", "close"]}, [1, 1, 2]),
        "grown": ({"phases": "open", "min_severity": "high"}, [1, 2]),
        "floods": ({"kinds": "Flood"}, [2]),
        "devices": ({"kinds": "new-device", "min_severity": "high", "phases": "open"}, [3]),
        "both": ({"kinds": "all, new_device", "phases": "close"}, [1, 3]),
    }
    files = [{"type": "file", "path": tmp_path / name} | choices[name][0] for name in choices]
    outlet = dispatch(*files)
    for severity, phase in ((2, "open"), (1, "update"), (1, "update"), (1, "close")):
        outlet.send(incident(1, severity, phase=phase))
    outlet.send(incident(2, kind="flood"))
    outlet.send(new_device(3))
    outlet.close()
    got = {name: [*map(json.loads, (tmp_path / name).read_text().splitlines())] for name in choices}
    assert {name: numbers(got[name]) for name in got} == {name: choices[name][1] for name in got}
    rises = [event["alert"]["context"].get("previous_severity") for event in got["default"]]
    assert rises == [None, 2, None, None, None]
