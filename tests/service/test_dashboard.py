"""Every query of the Grafana dashboard, against a real Prometheus that scrapes two daemons."""

import itertools
import json
import signal
import subprocess
import urllib.parse
from pathlib import Path

from lab import CLIENT, ROOT, SERVER, Daemon, Host, connect, wait_for
from scapy.layers.inet import IP
from scapy.utils import rdpcap

DASHBOARD = json.loads((ROOT / "monitoring/grafana-dashboard.json").read_text())
QUERIES = {
    panel["title"]: target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]
}
SCRAPING = f"""
global: {{scrape_interval: 500ms}}
scrape_configs:
  - job_name: edgeids
    static_configs: [{{targets: ["{SERVER}:9757", "{CLIENT}:9757"]}}]
"""
NORTH = 'sensor_name = "north"\n[evidence]\nenabled = true'
SOUTH = 'sensor_name = "Süd (2)"\n[sensitivity]\nport_scan = "off"'


def test_two_named_sensors_from_scan_to_dashboard(namespaces, need, compiled, tmp_path):
    need("prometheus", "nmap")
    with Host() as server, Host() as client:
        connect(client, server)
        (tmp_path / "prometheus.yml").write_text(SCRAPING)
        options = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
        server.start(
            "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=db", **options
        )

        def start(host, name, address, settings):
            (tmp_path / name).mkdir()
            arguments = ("-i", "eth0", "--metrics", f"{address}:9757")
            return Daemon(host, tmp_path / name, *arguments, settings=settings)

        def ask(title, sensor=".+"):
            """As Grafana would ask it."""
            query = QUERIES[title].replace("$sensor", sensor)
            query = query.replace("$__rate_interval", "1m").replace("$__range", "1h")
            status, text = server.get(9090, f"/api/v1/query?query={urllib.parse.quote(query)}")
            assert status in (None, 200, 503), text
            results = json.loads(text)["data"]["result"] if status == 200 else []
            return [each["metric"] | {"value": float(each["value"][1])} for each in results]

        def value(title, sensor=".+"):
            return sum(each["value"] for each in ask(title, sensor))

        north, south = start(server, "n", SERVER, NORTH), start(client, "s", CLIENT, SOUTH)
        wait_for(lambda: value("Sensors reporting") == 2)
        client.run("nmap", "-n", "-Pn", "-sS", SERVER)
        (incident,) = wait_for(lambda: ask("Incidents in this period, top 50"))
        assert incident == {"sensor": "north", "kind": "port_scan", "value": 1}
        assert (value("Incidents open"), value("Incidents open", "S.*")) == (1, 0)
        assert (value("Sensors not reporting"), value("Versions and models")) == (0, 2)
        assert ask("Problems") == []
        for title in QUERIES.keys() - {"Problems"}:
            assert wait_for(lambda title=title: ask(title, "north")), title
            if title.endswith("top 10"):
                wait_for(lambda title=title: len(ask(title)) == 2)
                assert {each["sensor"] for each in ask(title)} == {"north", "Süd (2)"}, title
                assert [each["sensor"] for each in ask(title, "north")] == ["north"], title

        alert = wait_for(north.events)[0]
        evidence = Path(alert["capture_file"])
        assert (alert["host"], evidence.parent) == ("north", tmp_path / "n/state/evidence")
        assert {packet[IP].src for packet in rdpcap(str(evidence))} == {CLIENT, SERVER}
        assert not (tmp_path / "s/state/evidence").exists()

        south.stop()
        north.settings.write_text("nonsense")
        north.process.send_signal(signal.SIGHUP)
        client.ip("link set eth0 down")
        problems = {
            ("Süd (2)", "not reporting"),
            ("north", "reload failed"),
            ("north", "eth0 is down"),
        }
        wait_for(
            lambda: {(each["sensor"], each["problem"]) for each in ask("Problems")} == problems
        )
        assert (value("Sensors reporting"), value("Sensors not reporting")) == (1, 1)


def test_the_sensor_box_lists_what_the_daemons_serve():
    (box,) = [each for each in DASHBOARD["templating"]["list"] if each["name"] == "sensor"]
    metric = box["query"].removeprefix("label_values(").removesuffix(", sensor)")
    assert f'count({metric}{{sensor=~"$sensor"}})' in QUERIES["Sensors reporting"]
    assert all("$sensor" in query for query in QUERIES.values())
    assert len(QUERIES) == len(DASHBOARD["panels"])


def test_panels_fill_the_grid_without_overlap_and_have_what_grafanas_schema_requires():
    cells = [
        (box["x"] + x, box["y"] + y)
        for box in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for x, y in itertools.product(range(box["w"]), range(box["h"]))
    ]
    assert sorted(cells) == [*itertools.product(range(24), range(len(cells) // 24))]
    assert all({*each["fieldConfig"]} == {"defaults", "overrides"} for each in DASHBOARD["panels"])
