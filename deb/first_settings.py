"""Prints the settings of a new installation, for the interfaces that are named or sensible ones."""

import json
import sys
from pathlib import Path

from edgeids.capture.interfaces import interface_names, look_up, suggested_interfaces
from edgeids.config import CaptureSettings

EXAMPLE = Path(__file__).parent / "systemd" / "edgeids.toml"


def main(named: str) -> None:
    # An image may be built with no link up. The daemon waits for an interface that is late.
    present = [name for name in interface_names() if not look_up(name).is_loopback]
    wanted = named.replace(",", " ").split() or suggested_interfaces() or present[:1] or ["eth0"]
    try:
        names = CaptureSettings(interfaces=tuple(wanted)).interfaces
    except ValueError as error:
        sys.exit(f"edgeids: EDGEIDS_INTERFACES: {error}")
    print(EXAMPLE.read_text("utf-8").replace('["eth0"]', json.dumps(names)), end="")


if __name__ == "__main__":
    main(sys.argv[1])
