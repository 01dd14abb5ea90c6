"""A settings file of release 0.1.0 means what it meant, which is in `settings.json`."""

import datetime
import json
from pathlib import Path

import msgspec

from edgeids.config import load_config

RELEASED = Path(__file__).parent / "0.1.0"


def as_far_as(now, then):
    """Without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: as_far_as(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [as_far_as(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_every_key_is_read_as_it_was():
    config = load_config(RELEASED / "settings.toml")
    now = msgspec.to_builtins(config, enc_hook=str)
    now["allow"][0]["expires"] = msgspec.to_builtins(
        config.allow[0].expires.astimezone(datetime.UTC)
    )
    then = json.loads((RELEASED / "settings.json").read_text())
    assert as_far_as(now, then) == then
