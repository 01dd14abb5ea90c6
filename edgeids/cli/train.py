"""`edgeids train`."""

from pathlib import Path

import click

from edgeids.cli import options
from edgeids.cli.startup import start_engine
from edgeids.errors import InputError


@click.command("train")
@click.argument("inputs", nargs=-1, type=options.FILE, metavar="INPUT...")
@click.option("-o", "--output", required=True, type=options.FILE, help="The model file to write.")
@click.option(
    "--generated",
    is_flag=True,
    help="Add the generated attacks and look-alikes that the shipped model learned from.",
)
@click.option("--top", type=click.IntRange(1, 256), help="How many features nCMD offers a tree.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use; by default one a core.")
def command(
    inputs: tuple[str, ...], output: str, generated: bool, top: int | None, jobs: int | None
) -> None:
    """Fit a model from labelled captures.

    An INPUT is a CSV list of captures with the columns path and kind, and for attacks also
    attackers and victims.

    \b
    Example:
      edgeids train labels.csv --generated -o site-model.npz
    """
    if not inputs and not generated:
        raise click.UsageError("name an INPUT, or give --generated")
    _check_output(Path(output), inputs)
    start_engine(with_scipy=True)
    from edgeids.cli.train_captures import train_on_captures

    model = train_on_captures(inputs, generated, top, jobs or -1)
    model.save(output)
    click.echo(f"wrote model {model.identity}, which knows {', '.join(model.kinds[1:])}", err=True)


def _check_output(output: Path, inputs: tuple[str, ...]) -> None:
    """Before minutes of work, not after."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"{output}: is not a file name in an existing folder")
    if output.resolve() in (Path(name).resolve() for name in inputs):
        raise InputError(f"{output}: is one of the inputs, and would be overwritten")
