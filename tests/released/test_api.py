"""The examples in each release's page on the Python API still run, unchanged."""

import doctest
from pathlib import Path

import pytest
from traffic import port_scan, write_pcap


@pytest.mark.parametrize(
    "page", sorted(Path(__file__).parent.glob("*/api.md")), ids=lambda page: page.parent.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pcap(tmp_path / "scan.pcap", port_scan(1000))
    failed, attempted = doctest.testfile(str(page), module_relative=False)
    assert failed == 0 < attempted
