"""Makes the recordings side by side, each sealed off in namespaces of its own, and lists them."""

import argparse
import csv
import json
import lzma
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from record_lab import attacks, ordinary
from record_lab.lab import Lab

RECORDINGS = ordinary.RECORDINGS | attacks.RECORDINGS
MANIFEST = Path("manifest.csv")
COLUMNS = ("path", "kind", "attackers", "victims", "background", "source", "outcome", "seed")
AT_ONCE, MOST_SECONDS = 24, 240
# No interface leads out of these, and all that was started in them ends with the first process.
SEALED = ("unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc")


def record_sealed(name: str, seed: int) -> None:
    """Writes the label on one line, and then the capture."""
    lab = Lab(f"{seed} {name}")
    label = RECORDINGS[name](lab) or {"kind": "benign"}
    sys.stdout.buffer.write(json.dumps(label).encode() + b"\n" + lab.finish())


def record(name: str, seed: int) -> dict[str, str] | None:
    code = f"from record_lab.__main__ import record_sealed; record_sealed({name!r}, {seed})"
    limit, start = ("timeout", "--signal=KILL", str(MOST_SECONDS)), time.monotonic()
    done = subprocess.run([*limit, *SEALED, sys.executable, "-Bc", code], capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace") or "it took too long"
        print(f"{name} failed: {reason}", file=sys.stderr)
        return None
    label, _, capture = done.stdout.partition(b"\n")
    path = Path(f"{name}.pcap.xz")
    size = path.write_bytes(lzma.compress(capture))
    print(f"{path}: {size:,} bytes, {time.monotonic() - start:.0f} s", flush=True)
    return {"path": path.name, "source": "lab", "seed": str(seed), **json.loads(label)}


def add_to_manifest(rows: list[dict[str, str]]) -> None:
    earlier = csv.DictReader(MANIFEST.read_text().splitlines() if MANIFEST.exists() else [])
    by_path = {row["path"]: row for row in [*earlier, *rows]}
    with MANIFEST.open("w") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for _, row in sorted(by_path.items()))


def main() -> int:
    parser = argparse.ArgumentParser("record-lab FOLDER")
    parser.add_argument("--seed", type=int, default=1, help="sets rates, sizes and addresses")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every recording")
    options = parser.parse_args()
    if unknown := set(options.names) - set(RECORDINGS):
        parser.error(f"no recording {min(unknown)}; there are {', '.join(RECORDINGS)}")
    if MANIFEST.exists() and not MANIFEST.read_text().startswith(",".join(COLUMNS)):
        parser.error(f"the folder has a {MANIFEST} that is not the lab's")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        rows = [*pool.map(lambda name: record(name, options.seed), options.names or RECORDINGS)]
    add_to_manifest([row for row in rows if row])
    return 0 if all(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
