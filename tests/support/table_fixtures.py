"""Fixtures for the tests of flow tables. `sample_tables.py` makes the tables."""

import csv
import io

import pytest
from click.testing import CliRunner

from edgeids.cli.main import main


@pytest.fixture(scope="session")
def published(corpus):
    """The folder of published data sets."""
    if not (corpus / "tables").is_dir():
        pytest.skip("the corpus has no tables")
    return corpus / "tables"


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process, which spares importing scikit-learn each time."""

    def run(*arguments, status=0):
        done = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        done.rows = list(csv.DictReader(io.StringIO(done.stdout)))
        return done

    return run
