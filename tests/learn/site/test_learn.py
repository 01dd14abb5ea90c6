"""`edgeids learn`, the baseline's file, and `edgeids inspect` on it."""

import dataclasses
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from generated.long_running import pour
from homes import (
    CAMERA,
    HOME,
    PLUG,
    SMALL,
    call_regularly,
    context,
    kinds,
    later_day,
    opened,
    replayed,
    scan,
    written,
)
from msgspec.structs import replace
from trials import fit_without_cleaning

from edgeids.capture.stream import CaptureStream
from edgeids.detect.anomaly.space import to_points
from edgeids.detect.archive import read_archive, write_archive
from edgeids.detect.baseline import load_baseline
from edgeids.detect.model import load_model, shipped_model_path
from edgeids.detect.reference import Reference
from edgeids.errors import InputError
from edgeids.learn.site.captures import take_notes
from edgeids.learn.site.fitting import fit_baseline


def notes_of(paths, model=None):
    return take_notes(CaptureStream(paths), model or load_model(), SMALL)[0]


def most(baseline, feature):
    return baseline.values[:, baseline.facts.names.index(feature)].max()


def test_learn_inspect_and_replay(edgeids, week, tmp_path):
    learned = edgeids("learn", *week[:2], "-o", tmp_path / "site")
    assert "from 48 h of traffic" in learned.stderr
    assert "anomalies get the lowest severity" in learned.stderr

    shown = json.loads(edgeids("inspect", tmp_path / "site", "--json").stdout)
    rules = shown["normal"] + shown["anomalous"]
    assert sum(rule["share"] for rule in rules) == pytest.approx(1)
    assert "TCP 8883 outward" in {name for rule in rules for name in rule["services"]}
    assert "10.20.1.111 (02:00:00:02:00:0b)" in {name for rule in rules for name in rule["hosts"]}
    text = edgeids("inspect", tmp_path / "site").stdout
    assert all(rule["words"] in text for rule in rules)

    day = later_day()
    call_regularly(day, day.leased(PLUG), day.outside(), port=8883, period=20)
    done = edgeids("replay", written(day, tmp_path), "--baseline", tmp_path / "site")
    assert "every 20 s" in context(json.loads(done.stdout.splitlines()[0]))["reason"]
    assert "1 incident: 1 anomaly" in done.stderr
    assert "no site baseline" not in done.stderr


def test_too_little_traffic_says_how_much_it_takes(edgeids, tmp_path):
    day = later_day()
    call_regularly(day, day.leased(PLUG), day.outside(), count=12)
    path = written(day, tmp_path)
    done = edgeids("learn", path, "-o", tmp_path / "site", status=1)
    assert "12 flows" in done.stderr and "at least 50" in done.stderr
    assert not (tmp_path / "site").exists()


def test_only_a_baseline_is_overwritten(edgeids, week, tmp_path):
    """As after `learn -o *.pcap`, or one name for both a model and a baseline."""
    for precious in (week[1], shipped_model_path()):
        copy = Path(shutil.copy(precious, tmp_path))
        assert "not an edgeids baseline" in edgeids("learn", "-o", copy, week[0], status=1).stderr
        assert copy.read_bytes() == precious.read_bytes()
    os.mkfifo(tmp_path / "pipe")
    assert "or a pipe" in edgeids("learn", "-o", tmp_path / "pipe", week[0], status=1).stderr
    (tmp_path / "site").touch()
    for days in (1, 2):
        edgeids("learn", "-o", tmp_path / "site", *week[:days])
        assert round(load_baseline(tmp_path / "site").facts.observed_seconds / 86400) == days


@pytest.mark.parametrize("command", [("learn", "-o", "site"), ("outliers",)])
def test_the_model_in_the_settings_is_used(edgeids, week, tmp_path, command):
    (tmp_path / "site.toml").write_text('model = "gone.npz"')
    done = edgeids(*command, week[0], "--config", "site.toml", cwd=tmp_path, status=1)
    assert "gone.npz: No such file" in done.stderr


def test_a_device_that_does_one_thing_can_be_learned(tmp_path):
    day = later_day()
    call_regularly(day, day.leased(PLUG), day.outside(), count=60, period=600)
    baseline = fit_baseline(notes_of([path := written(day, tmp_path)]))
    assert replayed(path, baseline) == []


def test_duplicates_go_and_a_weekly_backup_stays(baseline, tmp_path):
    reference = baseline.reference
    points = to_points(reference.values, reference.features)
    assert len(np.unique(points, axis=0)) == len(points) < baseline.facts.flows / 5
    day = later_day(15)
    for server, expected in ((day.cloud("vault"), []), (day.outside(), ["anomaly"])):
        pour(day.connect(day.at(1, 2), day.fixed(10), server, 443), 6e7, 400).close()
        assert kinds(replayed(written(day, tmp_path), baseline)) == expected


def test_the_same_traffic_gives_the_same_file(week, tmp_path):
    for name in "ab":
        fit_baseline(notes_of(week[:1])).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_known_attack_is_left_out_from_its_first_flow(week, tmp_path):
    day, _ = HOME.day(1)
    scan(day, day.leased(PLUG), ports=500)
    notes = notes_of([week[0], written(day, tmp_path)])
    assert most(fit_without_cleaning(notes), "pair_failed_ports_4h") < 2
    assert (notes.contacts["service"] & 0xFFFF == 7).sum() == 0


def test_untaught_attacks_are_cleaned_out_and_alerted_when_they_return(week, tmp_path):
    day, _ = HOME.day(1)
    model = load_model()
    model = dataclasses.replace(model, trees=model.trees[:1])
    scan(day, day.leased(PLUG), ports=500)
    call_regularly(day, day.leased(CAMERA), day.outside(), count=150, period=30)
    pour(day.connect(day.at(5, 6), day.leased(0), day.outside(), 443), 9e7, 60).close()
    notes = notes_of([week[0], path := written(day, tmp_path), week[2]], model)
    cleaned, uncleaned = fit_baseline(notes), fit_without_cleaning(notes)
    assert most(cleaned, "pair_failed_ports_4h") < 10 < most(uncleaned, "pair_failed_ports_4h")
    assert max(rule.ranges["pair_failed_ports_4h"][1] for rule in cleaned.facts.anomalous) > 300
    found = {each["src_ip"] for each in opened(replayed(path, cleaned, model=model))}
    assert found >= {str(day.leased(each)) for each in (0, CAMERA, PLUG)}
    assert replayed(path, uncleaned, model=model) == []


def test_a_baseline_outlives_its_model_and_a_feature(baseline, tmp_path):
    day, model = later_day(), load_model()
    call_regularly(day, day.leased(PLUG), day.outside())
    other = Reference(("age", "channel_open"), model.reference.values[:, :2], 5)
    upgraded = dataclasses.replace(model, reference=other)
    assert kinds(replayed(written(day, tmp_path), baseline, model=upgraded)) == ["anomaly"]

    def renamed(names):
        return tuple("gone" if name == "channel_unserved" else name for name in names)

    facts = baseline.facts
    facts = replace(facts, names=renamed(facts.names), features=renamed(facts.features))
    dataclasses.replace(baseline, facts=replace(facts, normal=(), anomalous=())).save(
        tmp_path / "b"
    )
    assert kinds(replayed(written(day, tmp_path), load_baseline(tmp_path / "b"))) == ["anomaly"]


@pytest.mark.parametrize(
    ("header", "arrays", "complaint"),
    [
        ({"version": 2}, {}, "upgrade edgeids"),
        ({"neighbours": 10**6}, {}, "damaged"),
        ({"lof_threshold": "high"}, {}, "damaged"),
        ({"features": ["age"]}, {}, "damaged"),
        ({}, {"values": np.zeros((50, 3))}, "damaged"),
        ({}, {"habits": np.zeros(5)}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(baseline_file, tmp_path, header, arrays, complaint):
    good = read_archive(baseline_file, "baseline")
    write_archive(tmp_path / "bad", good[0] | header, good[1] | arrays)
    with pytest.raises(InputError, match=complaint):
        load_baseline(tmp_path / "bad")


def test_a_model_is_no_baseline():
    with pytest.raises(InputError, match="edgeids learn makes one"):
        load_baseline(shipped_model_path())
