"""Which hosts are inside: those of the listed networks, and of networks that the traffic shows.

A network here is a /24 or a /64. No packet from beyond the router can make one count as home, even
with a forged hop limit, once the host that it is sent to is known to be inside.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from edgeids.config import Config, parse_network
from edgeids.config.settings import MOST_HOME_NETWORKS, PRIVATE_NETWORKS
from edgeids.decode.packet import HINT_REPLY, NEIGHBOUR_LOOKUP
from edgeids.flows.connection import is_answered
from edgeids.flows.networks import PREFIX, contains, network_hash, pack_networks
from edgeids.flows.outcome import is_group
from edgeids.kernels import Array, Record, inline, record, routine
from edgeids.structures.directory import SET, new_directory, remember, unseen_for
from edgeids.structures.hashing import HashKey

LEARNED_NETWORKS = 4096
LEARNED_FOR = 7 * 86400  # seconds: a provider may hand the prefix to someone else
SITE_HOPS, FURTHER_HOPS = 2, 4  # routers within a site, and how many more lie before the Internet

HOME_STATE = record(listed="i8", learns="?", has_learned="?")


class Home(NamedTuple):
    listed: Annotated[Array, PREFIX]
    learned: Annotated[Array, SET]
    state: Annotated[Array, HOME_STATE]


def new_home() -> Home:
    listed = np.zeros(MOST_HOME_NETWORKS, PREFIX)
    return Home(listed, new_directory(LEARNED_NETWORKS), np.zeros(1, HOME_STATE))


def list_networks(home: Home, config: Config, own_prefixes: Sequence[str]) -> None:
    """`home_networks`, if it is set, is the whole list."""
    texts = config.home_networks
    home.state["learns"] = texts is None
    if texts is None:
        texts = (*PRIVATE_NETWORKS, *own_prefixes)[:MOST_HOME_NETWORKS]
    home.listed[: len(texts)] = pack_networks([*map(parse_network, texts)])
    home.state["listed"] = len(texts)


@inline
def _is_inside(key: HashKey, home: Home, host: Record, second: int) -> bool:
    state, found = home.state[0], False
    for at in range(state.listed):
        found |= contains(home.listed[at], host)
    if found or not (state.learns and state.has_learned):
        return found
    return unseen_for(home.learned, network_hash(key, host), second) < LEARNED_FOR


@inline
def _is_nearer(host: Record, other: Record) -> bool:
    if host.hops == 0:
        return other.hops > 0
    return host.hops <= SITE_HOPS and other.hops >= host.hops + FURTHER_HOPS


@inline
def _shown_inside(key: HashKey, flow: Record) -> tuple[bool, bool]:
    """Whether the flow shows its first sender's network to be home, and its receiver's."""
    src, dst = flow.src, flow.dst
    if flow.protocol == NEIGHBOUR_LOOKUP:
        # A router may answer ARP for any address, but only a neighbour asks.
        return src.on_link and not flow.first_hints & HINT_REPLY, dst.on_link and dst.high != 0
    if is_group(dst):
        return False, False
    if network_hash(key, src) == network_hash(key, dst):
        return src.hops == 0 and src.mac != dst.mac, False
    if not is_answered(flow) or flow.bwd.packets == 0:
        return False, False
    return _is_nearer(src, dst) and not dst.inside, _is_nearer(dst, src) and not src.inside


@inline
def _learn(key: HashKey, home: Home, host: Record, second: int) -> None:
    is_unspecified = host.high == 0 and host.low & 0xFFFFFFFF == 0
    if not is_unspecified:
        remember(home.learned, network_hash(key, host), second)
        host.inside = home.state[0].has_learned = True


@routine
def place_hosts(key: HashKey, home: Home, flow: Record, second: int) -> None:
    """Set `inside` on both ends of a flow."""
    flow.src.inside = _is_inside(key, home, flow.src, second)
    flow.dst.inside = _is_inside(key, home, flow.dst, second)
    if home.state[0].learns and not (flow.src.inside and flow.dst.inside):
        src_is_shown, dst_is_shown = _shown_inside(key, flow)
        if src_is_shown and not flow.src.inside:
            _learn(key, home, flow.src, second)
        if dst_is_shown and not flow.dst.inside:
            _learn(key, home, flow.dst, second)
