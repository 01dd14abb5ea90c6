"""`edgeids train`."""

from pathlib import Path

import click

from edgeids.cli import options
from edgeids.cli.main import complain
from edgeids.cli.startup import start_engine


@click.command("train")
@click.argument("lists", nargs=-1, required=True, type=options.FILE, metavar="LIST...")
@click.option("-o", "--output", required=True, type=options.FILE, help="The model file to write.")
@click.option("--top", type=click.IntRange(1, 64), default=10, help="Features for each tree.")
def command(lists: tuple[str, ...], output: str, top: int) -> None:
    """Fit a model from labelled captures.

    \b
    Example:
      edgeids train labels.csv -o site-model.npz
    """
    start_engine(with_scipy=True)
    from edgeids.learn.examples import collect_examples
    from edgeids.learn.labels import read_labels
    from edgeids.learn.training import fit_model

    captures = [capture for path in lists for capture in read_labels(path)]
    for capture in captures:
        if not capture.can_teach:
            complain("warning", f"{capture.path}: left out, as it is not labelled with one kind")
    model = fit_model([collect_examples(capture) for capture in captures if capture.can_teach], top)
    model.save(Path(output))
    click.echo(f"wrote {output}: model {model.identity}", err=True)
