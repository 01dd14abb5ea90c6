"""`edgeids report`."""

import click

from edgeids.cli import options


@click.command("report")
@click.argument("logs", nargs=-1, required=True, type=options.FILE, metavar="LOG...")
@click.option("-o", "--output", required=True, type=options.FILE, help="The HTML file to write.")
@options.model
def command(logs: tuple[str, ...], output: str, model_path: str | None) -> None:
    """Write an HTML report on alert logs.

    A LOG has EVE JSON alerts from one sensor or many. It is a file (compressed or not), a folder of
    them, or - for standard input. For a report on captures, use replay --report.

    \b
    Examples:
      sudo edgeids report /var/log/edgeids -o report.html
      sudo journalctl -u edgeids --since today | edgeids report - -o today.html
    """
    from edgeids.alerts.logs import AlertLog
    from edgeids.alerts.wording import plural, printable
    from edgeids.detect.model import load_model
    from edgeids.report.contents import of_log
    from edgeids.report.page import write_page

    log = AlertLog(logs)
    options.check_page(output, log.names)
    contents = of_log(load_model(model_path), log)
    write_page(output, contents)
    found = [plural(len(contents.incidents), "incident"), *contents.unread]
    click.echo(printable(f"wrote {output}: {'; '.join(found)}"), err=True)
