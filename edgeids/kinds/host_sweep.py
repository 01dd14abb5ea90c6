"""One sender tries many addresses."""

from edgeids.decode.addresses import address_text
from edgeids.kernels import Record
from edgeids.kinds.kind import (
    SAME_CLIENT,
    SAME_PORT,
    SCAN,
    Kind,
    Onset,
)
from edgeids.kinds.phrases import (
    host_count,
    senders,
    service,
    took,
)
from edgeids.wording import listing, plural


def reason(incident: Record) -> str:
    total = int(incident["live_targets"])
    live = [address_text(*pair) for pair in incident["listed_targets"][: min(total, 3)].tolist()]
    others = int(incident["ports"]) - 1
    how = service(incident["example"]) + (f" and {plural(others, 'other port')}" if others else "")
    tried = f"tried {host_count(incident['targets'], 'address')} by {how} {took(incident)}"
    return f"{senders(incident)}{tried}; {listing(live, total) or 'none'} answered"


KIND = Kind(
    name="host_sweep",
    signature_id=9_100_002,
    title="Host sweep",
    category=SCAN,
    advice="From inside, this is how a worm spreads: isolate the sender, unless it is one of your "
    "inventory tools.",
    reason=reason,
    shares=SAME_CLIENT | SAME_PORT,
    is_probing=True,
    onset=Onset(22),
    features=(
        *("fan_dark", "fan_nearby_share_4h", "fan_nearby_hosts_4h", "fan_failed_share_4h"),
        *("fan_lapsed", "client_packet_size", "is_probe", "is_icmp", "is_neighbour_lookup"),
        *("is_web", "is_dns", "is_guarded", "is_known_port"),
    ),
    table_classes="ipsweep",
)
