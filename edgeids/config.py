"""Settings: their defaults, and reading them from a TOML file."""

import datetime
import ipaddress
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from edgeids.errors import InputError

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Sensitivity = Literal["off", "low", "normal", "high"]
Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]
Mac = Annotated[str, msgspec.Meta(pattern="^[0-9A-Fa-f]{2}([:-][0-9A-Fa-f]{2}){5}$")]

PRIVATE_NETWORKS = (
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "169.254.0.0/16",
    "127.0.0.0/8",
    "fc00::/7",
    "fe80::/10",
    "::1/128",
)


def parse_network(text: str) -> Network:
    """An address or a prefix. Host bits are dropped, so `ip address` output can be pasted."""
    return ipaddress.ip_network(text.strip(), strict=False)


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the configuration file."""


class AllowRule(Section, frozen=True):
    """Traffic that raises no alert. A flow must match every field that is given."""

    source: str | None = None
    destination: str | None = None
    mac: Mac | None = None
    port: Port | None = None
    kind: str | None = None
    expires: datetime.datetime | None = None

    def __post_init__(self) -> None:
        networks = [parse_network(text) for text in (self.source, self.destination) if text]
        if not (networks or self.mac or self.kind) and self.port is None:
            raise ValueError("an allow rule needs a source, destination, mac, port or kind")


class Config(Section, frozen=True):
    """Everything that can be set. `Config()` is the defaults."""

    home_networks: tuple[str, ...] | None = None
    sensitivity: dict[str, Sensitivity] = {}
    allow: tuple[AllowRule, ...] = ()
    memory_mb: Annotated[int, msgspec.Meta(ge=1, le=16384)] = 80
    hash_key: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        self.home()

    def home(self) -> list[Network]:
        """The networks that count as inside."""
        texts = PRIVATE_NETWORKS if self.home_networks is None else self.home_networks
        return [parse_network(text) for text in texts]


def load_config(path: str | Path | None) -> Config:
    """The settings in a TOML file, or the defaults if there is none."""
    if path is None:
        return Config()
    try:
        return msgspec.convert(tomllib.loads(Path(path).read_text("utf-8-sig")), Config)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from error
