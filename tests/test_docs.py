"""The docs say what the product does."""

import doctest
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tiny_model import alerts
from traffic import port_scan, write_pcap

from edgeids.alerts.flow_rows import IDENTITY_COLUMNS, SCORE_COLUMNS
from edgeids.alerts.terminal import alert_text
from edgeids.config import Config
from edgeids.detect.kinds import KINDS

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def page(name):
    return (DOCS / name).read_text("utf-8")


def test_feature_page_is_current(tmp_path):
    script = ROOT / "scripts" / "document_features.py"
    subprocess.run([sys.executable, script, tmp_path / "page"], check=True)
    assert (tmp_path / "page").read_text("utf-8") == page("features.md"), f"run {script}"


def test_api_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pcap(tmp_path / "scan.pcap", port_scan(1000))
    failed, attempted = doctest.testfile(str(DOCS / "api.md"), module_relative=False)
    assert failed == 0 < attempted


def test_alert_page_has_every_field_and_kind_and_true_examples():
    text, event = page("alerts.md"), alerts(port_scan(1000))[-1]
    assert [name for name in event["alert"]["context"] if f"`{name}`" not in text] == []
    assert all(f"| `{kind.name}` | {kind.signature_id} |" in text for kind in KINDS.values())
    assert re.sub(r"\x1b\[\d+m", "", alert_text(event)) in text
    (settings,) = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert Config.read(tomllib.loads(settings)).allow


def test_flow_page_has_every_column():
    assert all(f"`{name}`" in page("flows.md") for name in (*IDENTITY_COLUMNS, *SCORE_COLUMNS))


def test_links_lead_somewhere():
    for source in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\(([^):#]+)[)#]", source.read_text("utf-8")):
            assert (source.parent / target).exists(), f"{source.name} links to {target}"


def test_demo_capture_raises_alerts(edgeids, tmp_path):
    generator = [sys.executable, "-m", "edgeids.learn.scenarios.demo"]
    subprocess.run([*generator, tmp_path / "demo.pcap"], check=True)
    assert '"phase": "open"' in edgeids("replay", tmp_path / "demo.pcap").stdout
