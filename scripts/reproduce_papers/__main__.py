"""Runs the experiments of docs/research/papers.md, and rewrites its tables and plots."""

import os
import time
from pathlib import Path

import click
import ldof
import ncmd
import packets
import unlabelled
from setting import SIZES, Setting

from edgeids.errors import InputError

ROOT = Path(__file__).resolve().parents[2]
EXPERIMENTS = {
    "ncmd": ncmd.run,
    "ldof": ldof.run,
    "lof": unlabelled.run_lof,
    "kmeans": unlabelled.run_kmeans,
    "scorecard": packets.run,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=os.environ.get("EDGEIDS_CORPUS") or ROOT.parent / "shared",
    help="The folder with tables/, captures/ and tools/. The default is EDGEIDS_CORPUS.",
)
@click.option(
    "--docs", type=click.Path(exists=True, path_type=Path), default=ROOT / "docs/research"
)
@click.option("--size", type=click.Choice(list(SIZES)), default="page", show_default=True)
@click.option("--jobs", type=click.IntRange(1), default=1, show_default=True)
def main(names: tuple[str, ...], corpus: Path, docs: Path, size: str, jobs: int) -> None:
    setting = Setting(corpus.resolve(), docs, SIZES[size], jobs)
    for name in names or EXPERIMENTS:
        began = time.monotonic()
        try:
            EXPERIMENTS[name](setting)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        click.echo(f"{name}: {time.monotonic() - began:.0f} s", err=True)


main()
