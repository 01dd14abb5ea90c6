"""Models from the CICIDS2017 tables, on the corpus of captures."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from setting import Setting

from edgeids.detect.model import read_model

EDGEIDS = (sys.executable, "-m", "edgeids")
CORRECTED = "tables/cicids2017_improved/cicids2017_improved_sample.csv.xz"
HEADER = (
    *("Model", "Macro-F1 on its own table", "Core attacks caught", "And named"),
    *("Hard attacks caught", "False incidents", "Stray incidents", "Median delay"),
)


def _score(setting: Setting, model: Path, folder: Path) -> list[object]:
    wrapper = folder / "edgeids"
    command, option = shlex.join(EDGEIDS), shlex.join(["--model", str(model)])
    wrapper.write_text(f'#!/bin/sh\nexec {command} "$@" {option}\n')
    wrapper.chmod(0o700)
    scorecard = [sys.executable, setting.corpus / "tools" / "scorecard.py", "--json"]
    done = subprocess.run([*scorecard, "--edgeids", wrapper], stdout=subprocess.PIPE, check=True)
    card = json.loads(done.stdout)
    core, hard = card["core"], card["hard"]
    return [
        read_model(model).training["held_out_macro_f1"],
        *(f"{core['caught']} of {core['total']}", core["named"]),
        f"{hard['caught']} of {hard['total']}",
        *(card["false_incidents"], card["stray_incidents"], f"{card['median_delay_s']} s"),
    ]


def run(setting: Setting) -> None:
    tables = {
        "Trained on CICIDS2017": setting.paths("CICIDS2017")[0],
        "Trained on corrected CICIDS2017": setting.corpus / CORRECTED,
    }
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, table in tables.items():
            subprocess.run([*EDGEIDS, "train", table, "-o", folder / "model.npz"], check=True)
            rows.append([title, *_score(setting, folder / "model.npz", folder)])
    setting.write("scorecard", HEADER, rows)
