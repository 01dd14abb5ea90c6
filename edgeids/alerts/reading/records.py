"""Alerts as they are read back: checked, and reduced to what reports and rules need."""

import contextlib
import datetime
import ipaddress
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from edgeids.config.values import SEVERITIES, domain, mac, port_range, protocol

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Moment = Annotated[datetime.datetime, Meta(tz=True)]
KindName = Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_]{0,63}\Z")]
Mac = Annotated[str, Meta(pattern=r"\A(([0-9a-f]{2}:){5}[0-9a-f]{2})?\Z")]
_EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
Few = Annotated[tuple[str, ...], Meta(max_length=64)]
SHORTEST_ID = 4
SEVERITY_NAMES = {rank: name for name, rank in SEVERITIES.items()}


class Excess(msgspec.Struct):
    what: str
    value: float
    usual: float


class Step(msgspec.Struct):
    """Something that the sender did before an incident."""

    time: Moment
    text: str
    kind: str = ""


class Ether(msgspec.Struct):
    src_mac: Mac = ""
    dest_mac: Mac = ""


class Scope(msgspec.Struct):
    """The narrowest values of an allow rule's keys that hold all the flows of an incident."""

    source: Few
    destination: Few
    port: Few
    mac: Few = ()
    protocol: Few = ()
    domain: Few = ()


class Context(msgspec.Struct):
    incident_id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    phase: Literal["open", "update", "close"]
    reason: str
    direction: str
    source_role: str
    digest: bool
    first_seen: Moment
    last_seen: Moment
    flows: Count
    packets: Count
    bytes: Count
    sources: Count
    targets: Count
    ports: Count
    scope: Scope
    src_name: str = ""
    dest_name: str = ""
    outcome: str = "unknown"
    advice: str = ""
    inside_sources: Annotated[tuple[str, ...], Meta(max_length=256)] = ()
    story: Annotated[tuple[Step, ...], Meta(max_length=64)] = ()
    lof: float | None = None
    rule: str = ""
    features: dict[str, float] = {}
    excesses: list[Excess] = []

    @property
    def is_from_inside(self) -> bool:
        return self.direction in ("internal", "outbound")


class Metadata(msgspec.Struct):
    kind: tuple[KindName]


class Details(msgspec.Struct):
    signature: str
    severity: Literal[1, 2, 3]
    metadata: Metadata
    context: Context


class Extent(NamedTuple):
    """What all the flows of an incident have in common. None stands for several."""

    source: str | None
    destination: str | None
    port: int | None


class Party(NamedTuple):
    """A sender or target of an incident, with what its alert says of it."""

    address: str
    mac: str = ""
    name: str = ""
    is_inside: bool | None = None


class Alert(msgspec.Struct):
    timestamp: Moment
    src_ip: str
    dest_ip: str
    proto: str
    alert: Details
    dest_port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    ether: Ether = msgspec.field(default_factory=Ether)
    host: str = ""
    in_iface: str = ""
    pcap_filename: str = ""
    capture_file: str = ""

    def checked(self) -> "Alert":
        """Raises ValueError. Addresses and ports from a log end up in filters and settings."""
        scope = self.context.scope
        for address in (self.src_ip, self.dest_ip, *self.context.inside_sources):
            ipaddress.ip_address(_without_zone(address))
        for network in (*scope.source, *scope.destination):
            ipaddress.ip_network(_without_zone(network))
        for ports in scope.port:
            port_range(ports)
        for read, texts in ((mac, scope.mac), (protocol, scope.protocol), (domain, scope.domain)):
            if any(read(text) != text for text in texts):
                raise ValueError("a scope is not spelt as edgeids spells it")
        return self

    def is_called(self, name: str) -> bool:
        """By the start of its id, or by its sender's address, MAC address or name."""
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(name) == ipaddress.ip_address(self.src_ip)
        with contextlib.suppress(ValueError):
            if mac(name) == self.ether.src_mac:
                return True
        is_id = len(name) >= SHORTEST_ID and self.context.incident_id.startswith(name.lower())
        return is_id or name.casefold() == self.context.src_name.casefold() != ""

    @property
    def context(self) -> Context:
        return self.alert.context

    @property
    def kind(self) -> str:
        return self.alert.metadata.kind[0]

    @property
    def title(self) -> str:
        return self.alert.signature.removeprefix("EDGEIDS ")

    @property
    def extent(self) -> Extent:
        return Extent(
            self.src_ip if self.context.sources <= 1 else None,
            self.dest_ip if self.context.targets <= 1 else None,
            self.dest_port if self.context.ports <= 1 else None,
        )

    @property
    def has_one_sender(self) -> bool:
        """One device may send from several addresses."""
        context = self.context
        has_one_mac = context.scope.mac == (self.ether.src_mac,)
        return context.sources <= 1 or (has_one_mac and context.source_role == "attacker")

    @property
    def senders(self) -> list[Party]:
        """Those that it names. Of more than its scope can list, only the site's own."""
        context = self.context
        if self.has_one_sender:
            return [
                Party(self.src_ip, self.ether.src_mac, context.src_name, context.is_from_inside)
            ]
        named = [
            Party(address, self.ether.src_mac, context.src_name, None)
            if address == self.src_ip
            else Party(address)
            for address in context.scope.source
            if "/" not in address
        ]
        return named + [Party(address, is_inside=True) for address in context.inside_sources]

    @property
    def targets(self) -> list[Party]:
        """Those that it names. A sweep of a whole network names none."""
        context = self.context
        if context.targets <= 1:
            is_inside = context.direction in ("internal", "inbound")
            return [Party(self.dest_ip, self.ether.dest_mac, context.dest_name, is_inside)]
        return [Party(address) for address in context.scope.destination if "/" not in address]

    @property
    def parties(self) -> Extent:
        """The extent, or the example flow's hosts where many sent to many."""
        extent = self.extent
        is_open_ended = extent.source is None and extent.destination is None
        return Extent(self.src_ip, self.dest_ip, None) if is_open_ended else extent


def _without_zone(address: str) -> str:
    """A zone after % may be any text."""
    if "%" in address:
        raise ValueError("an address has a zone")
    return address


def microseconds(moment: datetime.datetime) -> int:
    return (moment - _EPOCH) // datetime.timedelta(microseconds=1)
