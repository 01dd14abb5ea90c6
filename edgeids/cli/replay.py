"""`edgeids replay`."""

import json
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from edgeids.cli import options
from edgeids.cli.startup import start_engine

if TYPE_CHECKING:
    from edgeids.alerts.eve import Event
    from edgeids.alerts.strangest import Strangest


@click.command("replay")
@options.captures
@click.option("--separately", is_flag=True, help="Give each file a fresh state.")
@options.model
@options.config
@click.option("--json", "as_json", is_flag=True, help="Write EVE JSON on a terminal too.")
def command(
    captures: tuple[str, ...],
    separately: bool,
    model_path: str | None,
    config_path: str | None,
    as_json: bool,
) -> None:
    """Detect attacks in capture files.

    A CAPTURE is a pcap or pcapng file (plain, gzip, xz or zstd), a folder of them, or - for
    standard input. Several are read as one stream in time order. Alerts are EVE JSON in a pipe,
    and text on a terminal.

    \b
    Examples:
      edgeids replay monday.pcap.gz
      edgeids replay --separately cases/*.pcapng > alerts.json
    """
    start_engine()
    from edgeids.alerts.eve import Origin
    from edgeids.alerts.strangest import Strangest
    from edgeids.cli.reading import Reading
    from edgeids.config import load_config
    from edgeids.detect.model import load_model
    from edgeids.pipeline import Pipeline

    model, config = load_model(model_path), load_config(config_path)
    incidents: Counter[str] = Counter()
    strangest, allowed = Strangest(), 0
    for_people = sys.stdout.isatty() and not as_json
    with Reading(captures) as reading:
        for names in [[name] for name in reading.names] if separately else [reading.names]:
            pipeline = Pipeline(model, config, Origin(names), [strangest.add])
            for event in pipeline.run(reading.batches(names)):
                if event["alert"]["context"]["phase"] == "open":
                    incidents.update(event["alert"]["metadata"]["kind"])
                    strangest.forget(event)
                _show(event, for_people=for_people, name_source=len(reading.names) > 1)
            reading.add(pipeline.meter.counts())
            allowed += sum(pipeline.detector.allowed_counts())
            del pipeline  # or two sets of tables would be held at once
    reading.finish(_findings(incidents, allowed, strangest))


def _show(event: "Event", *, for_people: bool, name_source: bool) -> None:
    from edgeids.alerts.terminal import alert_text

    text = alert_text(event, name_source=name_source) if for_people else json.dumps(event)
    print(click.unstyle(text) if os.environ.get("NO_COLOR") else text, flush=True)


def _findings(incidents: Counter[str], allowed: int, strangest: "Strangest") -> list[str]:
    from edgeids.alerts.wording import plural

    kinds = ", ".join(f"{count:,} {kind}" for kind, count in incidents.most_common())
    lines = [plural(incidents.total(), "incident") + (f": {kinds}" if kinds else "")]
    if allowed:
        lines.append(f"allow rules hid {plural(allowed, 'verdict')}")
    lines.append("no site baseline, so no anomaly alerts")
    if strange := strangest.flows():
        lines[-1] += "; the strangest other flows by the model's general reference:"
        lines += [
            f"  LOF {f.lof:.1f}, LDOF {f.ldof:.1f}  {f.channel}: {f.traffic}" for f in strange
        ]
    return lines
