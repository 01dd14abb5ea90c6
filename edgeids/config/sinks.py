"""The `[[sink]]` tables. A URL or header may hold a secret, so no message here repeats one."""

import re
import urllib.parse
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import msgspec

from edgeids.config import values
from edgeids.config.section import Section, at, plain_word, tables

MOST_SINKS = 16
SYSLOG_PORTS = {"udp": 514, "tcp": 514, "tls": 6514}
FACILITIES = {"user": 1, "daemon": 3, "auth": 4, "authpriv": 10}
FACILITIES |= {f"local{number}": 16 + number for number in range(8)}

OptionalPath = Annotated[Path | None, values.path]


class SyslogAddress(NamedTuple):
    transport: str  # "local", or one of SYSLOG_PORTS
    place: str | values.Address


def _sink_name(value: object) -> str:
    if not re.fullmatch(r"\w[\w -]{0,39}", name := values.text(value), re.ASCII):
        raise values.wrong(value, "a name of at most 40 letters, digits, spaces, - and _")
    return name


def _syslog_address(value: object) -> SyslogAddress:
    if isinstance(value, SyslogAddress):
        return value
    scheme, _, rest = values.text(value).rpartition("://")
    if rest.startswith("/") or (rest.lower(), scheme) == ("local", ""):
        return SyslogAddress("local", rest if rest.startswith("/") else "/dev/log")
    transport = values.choice(*SYSLOG_PORTS)(scheme or "udp")
    address = values.host_and_port(rest.rstrip("/"), SYSLOG_PORTS[transport])
    if not address.host:
        raise ValueError('names no host; write it as "tcp://logs.example.org:514"')
    return SyslogAddress(transport, address)


def _url(value: object) -> str:
    try:
        url = urllib.parse.urlsplit(str(value).strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            values.host_and_port(url.netloc.rpartition("@")[2].encode("idna").decode(), 80)
            return url.geturl()
    except ValueError:
        pass
    raise ValueError('is not a URL such as "https://example.org/hook"')


def _headers(value: object) -> dict[str, str]:
    if isinstance(value, str | list):
        lines = [str(line).partition(":") for line in ([value] if type(value) is str else value)]
        value = {name: content if colon else "\n" for name, colon, content in lines}
    if isinstance(value, dict):
        headers = {name.strip(): str(content).strip(" ") for name, content in value.items()}
        if all(
            re.fullmatch(r"[\w.-]+\n[ -~]*", f"{name}\n{content}", re.ASCII)
            for name, content in headers.items()
        ):
            return headers
    raise ValueError('must be names and one-line ASCII values, as in { X-Token = "..." }')


class SinkSettings(Section, frozen=True, kw_only=True):
    synonyms: ClassVar = {"severity": "min_severity", "minimum_severity": "min_severity"}

    name: Annotated[str | None, _sink_name] = None
    min_severity: Annotated[int, values.severity] = values.SEVERITIES["low"]
    heartbeat: Annotated[float | None, values.or_off(values.seconds(1, 86400))] = None


class StdoutSettings(SinkSettings, frozen=True, kw_only=True):
    pass


class FileSettings(SinkSettings, frozen=True, kw_only=True):
    path: Annotated[Path, values.path]
    max_mb: Annotated[int, values.whole_number(1, 1_000_000)] = 50


class NetworkSettings(SinkSettings, frozen=True, kw_only=True):
    timeout: Annotated[float, values.seconds(0.1, 300)] = 10.0
    spool_mb: Annotated[int, values.whole_number(1, 1024)] = 16
    takes_over: Annotated[tuple[str, ...], values.several(values.text)] = ()
    ca_file: OptionalPath = None
    cert_file: OptionalPath = None
    key_file: OptionalPath = None

    def check(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("has a key_file, so it needs a cert_file too")
        if (self.ca_file or self.cert_file) and not self.uses_tls:
            raise ValueError("names a certificate, so its address must begin tls:// or https://")

    @property
    def uses_tls(self) -> bool:
        raise NotImplementedError


class SyslogSettings(NetworkSettings, frozen=True, kw_only=True):
    address: Annotated[SyslogAddress, _syslog_address] = SyslogAddress("local", "/dev/log")
    facility: Annotated[str, values.choice(*FACILITIES)] = "daemon"

    @property
    def uses_tls(self) -> bool:
        return self.address.transport == "tls"


class WebhookSettings(NetworkSettings, frozen=True, kw_only=True):
    url: Annotated[str, _url]
    headers: Annotated[dict[str, str], _headers] = msgspec.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"WebhookSettings(name={self.name!r})"

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith("https:")


TYPES: dict[str, type[SinkSettings]] = {
    "stdout": StdoutSettings,
    "file": FileSettings,
    "syslog": SyslogSettings,
    "webhook": WebhookSettings,
}
TYPE_NAMES = {settings: name for name, settings in TYPES.items()}


def _sink(table: object) -> SinkSettings:
    if isinstance(table, SinkSettings):
        return table
    fields = dict(table) if isinstance(table, dict) else {}
    key = next((key for key in fields if plain_word(key) == "type"), None)
    if key is None:
        raise ValueError(f"must be a [[sink]] table with a type: one of {', '.join(TYPES)}")
    with at(key):
        name = values.choice(*TYPES, journal="stdout", http="webhook")(fields.pop(key))
    return TYPES[name].read(fields)


def read_sinks(value: object) -> tuple[SinkSettings, ...]:
    """Each has a name of its own. One that is given none is named after its type."""
    sinks = tables(_sink)(value) or (StdoutSettings(),)
    if len(sinks) > MOST_SINKS:
        raise ValueError(f"there can be at most {MOST_SINKS} sinks")
    given = {sink.name for sink in sinks}
    named: dict[str, SinkSettings] = {}
    for position, sink in enumerate(sinks):
        base = TYPE_NAMES[type(sink)]
        spare = [base, *(f"{base}-{number}" for number in range(2, MOST_SINKS + 2))]
        name = sink.name or next(name for name in spare if name not in given | named.keys())
        with at(position):
            if name in named:
                raise ValueError(f"another sink is named {name}; give each a name of its own")
        named[name] = msgspec.structs.replace(sink, name=name)
    return tuple(named.values())
