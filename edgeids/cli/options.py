"""Arguments and options that several commands take."""

import click

# Not click.Path(exists=True): a missing file is unusable input (status 1), not wrong usage (2).
FILE = click.Path(readable=False)

captures = click.argument("captures", nargs=-1, required=True, type=FILE, metavar="CAPTURE...")
model = click.option(
    "--model", "model_path", type=FILE, help="A model to use, not the shipped one."
)
config = click.option("--config", "config_path", type=FILE, help="Settings, in TOML.")
