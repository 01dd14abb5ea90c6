"""A forged flood that overflows the flow table is observed in groups, and loses no count."""

import numpy as np
import pytest
from generated import abuse
from tiny_model import contexts
from traffic import SMALL

from edgeids.capture.stream import CaptureStream
from edgeids.flows.catalogue import COLUMNS
from edgeids.pipeline import Pipeline

PACKETS = 200_000
COUNTS = ("kind", "flows", "packets", "sources", "targets", "ports", "first_seen")


def replayed(path, *, rows=False, batch_frames=4096):
    """The closed incidents, each observation's sender, and the last one's features."""
    senders, last = [], []

    def watch(seen, _):
        senders.append(seen.flows["client"]["low"][seen.flows["scored"]] & 0xFFFFFFFF)
        last[:] = seen.values[-1]

    pipeline = Pipeline(config=SMALL, watchers=[watch])
    pipeline.meter.export_rows(rows)
    events = [*pipeline.run(CaptureStream([path], batch_frames=batch_frames))]
    assert pipeline.meter.counts().flows_ended == PACKETS
    return contexts(events, "close"), np.concatenate(senders), np.array(last)


@pytest.fixture
def written(tmp_path):
    def write(packets):
        abuse.write(tmp_path / "flood.pcap", packets)
        return tmp_path / "flood.pcap"

    return write


def test_groups_count_what_single_flows_do(written):
    path = written(abuse.forged_sources(PACKETS))
    (grouped,), observed, features = replayed(path)
    (single,), all_observed, expected = replayed(path, rows=True)
    assert len(observed) < PACKETS / 2 < len(all_observed) == PACKETS
    assert [grouped[name] for name in COUNTS] == [single[name] for name in COUNTS]
    assert grouped["flows"] == grouped["packets"] == PACKETS
    assert grouped["sources"] == pytest.approx(PACKETS, rel=0.07)
    context = slice(COLUMNS["channel_open"], None)
    assert features[context] == pytest.approx(expected[context], rel=0.02)
    assert replayed(path, batch_frames=333)[0] == [grouped]


def test_a_sender_inside_or_another_port_is_never_a_twin(written):
    packets = abuse.forged_sources(PACKETS)
    insiders, others = packets[100_000::1000], packets[100_500::1000]
    insiders["src"], others["dst_port"] = (10 << 24) + np.arange(len(insiders)), 22
    _, observed, _ = replayed(written(packets))
    assert len(observed) < PACKETS / 2
    assert {*insiders["src"].tolist(), *others["src"].tolist()} <= {*observed.tolist()}


def test_a_sender_that_comes_again_is_observed(written):
    packets, regular = abuse.forged_sources(PACKETS), (120 << 24) + 1
    packets["src"][100_000::200], packets["src_port"][100_000::200] = regular, range(2000, 2500)
    assert (replayed(written(packets))[1] == regular).sum() >= 495
