"""Fixtures that several test files share. More are in `support/`, with the helpers."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import hypothesis
import jsonschema
import pytest
from tiny_model import TINY

from edgeids.kernels import library

pytest_plugins = ["daemon_fixtures", "home_fixtures", "table_fixtures"]
ROOT = Path(__file__).parent.parent
SLOWEST_FILES = (
    *("test_systemd", "test_evaluating", "test_imported", "test_learning_service"),
    *("test_shipped_model", "test_figures"),
)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The slowest files start first, so that all cores finish at about the same time."""
    places = {name: place for place, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def corpus():
    """The folder of third-party captures and specifications, which is no part of the project."""
    folder = Path(os.environ.get("EDGEIDS_CORPUS") or ROOT.parent / "shared")
    if not (folder / "captures" / "manifest.csv").is_file():
        pytest.skip("no capture corpus: set EDGEIDS_CORPUS to its folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def manifest(corpus):
    """One dictionary for each capture of the corpus, with `path` made absolute."""
    with (corpus / "captures" / "manifest.csv").open(encoding="utf-8") as file:
        return [row | {"path": corpus / "captures" / row["path"]} for row in csv.DictReader(file)]


@pytest.fixture(scope="session")
def validate_eve(corpus):
    """A function that raises unless an event fits Suricata's schema."""
    schema = json.loads((corpus / "specs" / "eve-schema.json").read_text("utf-8"))
    return jsonschema.Draft202012Validator(schema).validate


@pytest.fixture(scope="session")
def need():
    def skip_without(*tools, root=False):
        if root and os.geteuid() != 0:
            pytest.skip("needs root")
        if missing := [tool for tool in tools if not shutil.which(tool)]:
            pytest.skip(f"needs {', '.join(missing)}")

    return skip_without


@pytest.fixture(scope="session")
def namespaces(need):
    need("ip", "unshare", "setpriv", root=True)
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("may not make namespaces here")


@pytest.fixture(scope="session")
def compiled():
    """Rebuilds stale kernels, so that no command under test has to say that it is compiling."""
    library.load()


@pytest.fixture(scope="session")
def edgeids(compiled):
    """A function that runs the real command. Other keywords go to `subprocess.run`."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "edgeids", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, timeout=300, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TINY.save("tiny.npz")
