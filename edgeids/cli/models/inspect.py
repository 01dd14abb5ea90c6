"""`edgeids inspect`."""

import json

import click

from edgeids.cli import options
from edgeids.cli.models import inspect_baseline, inspect_model
from edgeids.detect.baseline import is_baseline
from edgeids.wording import printable


@click.command("inspect")
@click.argument("file", required=False, type=options.FILE)
@click.option("--json", "as_json", is_flag=True, help="Write the same as one JSON object.")
def command(file: str | None, as_json: bool) -> None:
    """Show a model's rules or a baseline's behaviours. With no FILE, the shipped model's.

    \b
    Example:
      edgeids inspect site-model.npz
    """
    if file is not None and is_baseline(file):
        description = inspect_baseline.describe(file)
        text = inspect_baseline.lines(description)
    else:
        description = inspect_model.describe(file)
        text = inspect_model.lines(description)
    lines = [json.dumps(description)] if as_json else map(printable, text)
    click.echo("\n".join(lines))
