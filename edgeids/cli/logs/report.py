"""`edgeids report`."""

import click

from edgeids.alerts.reading.logs import AlertLog
from edgeids.cli import options, outputs
from edgeids.detect.baseline import load_baseline
from edgeids.detect.model import load_model
from edgeids.report.contents import of_log
from edgeids.report.page import write_page
from edgeids.wording import plural, printable


@click.command("report")
@click.argument("logs", nargs=-1, required=True, type=options.FILE, metavar="LOG...")
@options.file("-o --output", "The HTML file, or - for a pipe.", required=True)
@options.model
@options.file("--baseline baseline_path", "Draw features against this baseline.")
def command(
    logs: tuple[str, ...], output: str, model_path: str | None, baseline_path: str | None
) -> None:
    """Write an HTML report on alert logs.

    A LOG has EVE JSON alerts from one sensor or many. It is a file (compressed or not), a folder of
    them, or - for standard input. For a report on captures, use replay --report.

    \b
    Examples:
      sudo journalctl -u edgeids --since today | edgeids report - -o today.html
      sudo edgeids report /var/log/edgeids -o report.html
      edgeids report alerts.json --baseline site.npz -o report.html
    """
    log = AlertLog(logs)
    if output != "-":
        outputs.check_page(output, log.names)
    baseline = load_baseline(baseline_path) if baseline_path else None
    contents = of_log(log, load_model(model_path), baseline)
    write_page(output, contents)
    found = [plural(len(contents.incidents), "incident"), *contents.unread]
    written = "the page" if output == "-" else output
    click.echo(printable(f"wrote {written}: {'; '.join(found)}"), err=True)
