"""`edgeids replay`."""

import sys

import click

from edgeids.cli import options
from edgeids.cli.startup import start_engine


@click.command("replay")
@options.captures
@click.option("--separately", is_flag=True, help="Give each file a fresh state.")
@options.model
@options.config
@click.option("--report", "report_path", type=options.FILE, help="Write an HTML report too.")
@click.option("--json", "as_json", is_flag=True, help="Write EVE JSON on a terminal too.")
def command(
    captures: tuple[str, ...],
    separately: bool,
    model_path: str | None,
    config_path: str | None,
    report_path: str | None,
    as_json: bool,
) -> None:
    """Detect attacks in capture files.

    A CAPTURE is a pcap or pcapng file (plain, gzip, xz or zstd), a folder of them, or - for
    standard input. Several are read as one stream in time order. Alerts are EVE JSON in a pipe,
    and text on a terminal.

    \b
    Examples:
      edgeids replay monday.pcap.gz --report monday.html
      edgeids replay --separately cases/*.pcapng > alerts.json
    """
    start_engine()
    from edgeids.cli.reading import Reading
    from edgeids.cli.replay_findings import Findings
    from edgeids.cli.replay_job import Job
    from edgeids.config import load_config
    from edgeids.detect.model import load_model

    config, reading = load_config(config_path), Reading(captures)
    if report_path:
        options.check_page(report_path, reading.names)
    job = Job(load_model(model_path or config.model), config, for_report=bool(report_path))
    findings = Findings(job, reading, for_people=sys.stdout.isatty() and not as_json)
    with reading:
        for names in [[name] for name in reading.names] if separately else [reading.names]:
            findings.add(job.run(names, reading.batches(names), findings.publish))
    if report_path and not reading.read_nothing:
        findings.write_report(report_path)
    reading.finish(findings.summary())
