"""All the scenarios, each seen through one of the ways that a tap can distort traffic."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib

from edgeids.detect.kinds import BENIGN
from edgeids.learn.scenarios import automation, clients, denial, intrusion, probing, servers
from edgeids.learn.scenarios.attack import Attack
from edgeids.learn.scenarios.site import GATEWAY_MAC, Site

SOURCE = "generated"
IPV6_SHARE = 0.2

ORDINARY: tuple[Callable[[Site], None], ...] = (
    *(clients.office, clients.nat_gateway, clients.uplink_outage, clients.phone_without_uplink),
    *(clients.peer_to_peer, clients.traceroute, clients.steady_ping, clients.passive_ftp),
    *(clients.backup, clients.media_streams, clients.late_packets, clients.device_discovery),
    *(servers.web_server, servers.api_server, servers.reverse_proxy, servers.held_connections),
    *(servers.message_broker, servers.resolver, servers.mail_server, servers.database),
    *(servers.collector, servers.background_noise, automation.monitoring, automation.modbus),
    *(automation.gateway_lookups, automation.http_polling, automation.package_download),
    *(automation.configuration_management, automation.scheduled_logins, automation.dead_server),
    automation.load_balancer,
)
# With the answers out of sight, nothing tells these from a sweep or a flood.
NEEDS_BOTH_DIRECTIONS = (automation.monitoring, servers.resolver, servers.collector)

# Each scenario's kind, and how many are made for one of each ordinary scenario.
ATTACKS: dict[Callable[..., Attack], tuple[str, int]] = {
    probing.port_scan: ("port_scan", 6),
    probing.host_sweep: ("host_sweep", 6),
    denial.tcp_flood: ("flood", 3),
    denial.udp_flood: ("flood", 3),
    denial.icmp_flood: ("flood", 1),
    denial.reflection: ("flood", 2),
    denial.http_flood: ("http_flood", 3),
    denial.slow_http: ("slow_http", 3),
    intrusion.brute_force: ("brute_force", 5),
    intrusion.dns_tunnel: ("dns_tunnel", 4),
}


def new_site(seed: str) -> Site:
    return Site(seed, ipv6=Site(f"{seed} family").chance(IPV6_SHARE))


def _distort_ordinary(site: Site, may_lose_direction: bool) -> None:
    traffic, dice = site.traffic, site.random()
    if dice < 0.1:
        traffic.duplicate()
    elif dice < 0.25:
        start = sorted(frame.time for frame in traffic.frames)[len(traffic.frames) // 3]
        traffic.keep(lambda frame: frame.time >= start)
    elif dice < 0.4 and may_lose_direction:
        inward = site.chance(0.5)
        if len({frame.content[6:12] == GATEWAY_MAC for frame in traffic.frames}) == 2:
            traffic.keep(lambda frame: (frame.content[6:12] == GATEWAY_MAC) == inward)


def _distort_attack(site: Site, attack: Attack) -> None:
    traffic, dice = site.traffic, site.random()
    attackers, victims = ({host.address for host in hosts} for hosts in attack[:2])
    if dice < 0.08:
        traffic.duplicate()
    elif dice < 0.23:
        traffic.keep(lambda frame: frame.sender not in victims or frame.sender in attackers)
    elif dice < 0.35 and attack.replies_tell:
        traffic.keep(lambda frame: frame.sender in victims)


def write_ordinary(scenario: Callable[[Site], None], seed: str, path: Path) -> dict[str, str]:
    site = new_site(seed)
    scenario(site)
    _distort_ordinary(site, scenario not in NEEDS_BOTH_DIRECTIONS)
    site.traffic.write(path)
    return {"path": path.name, "kind": BENIGN}


def write_attack(scenario: Callable[..., Attack], seed: str, path: Path) -> dict[str, str]:
    site = new_site(seed)
    attack = scenario(site)
    _distort_attack(site, attack)
    is_alone = not (attack.attackers and attack.victims) or site.chance(0.5)
    if not is_alone:
        # The attacker browses too, so that being otherwise ordinary is no defence.
        users = [site.inside(), *(h for h in attack.attackers[:1] if h.mac != GATEWAY_MAC)]
        clients.browse(site, users, 40 / (attack.seconds + 5), 40)
    site.traffic.write(path)
    return {
        "path": path.name,
        "kind": ATTACKS[scenario][0],
        "attackers": " ".join(map(str, attack.attackers)) or "*",
        "victims": " ".join(map(str, attack.victims)) or "*",
        "background": BENIGN,
    }


def write_suite(folder: Path, seed: int, rounds: int, jobs: int = 1) -> Path:
    """Write `rounds` of every scenario; return the list of them that `edgeids train` reads."""
    plan: list[tuple[Any, Any, int]] = [(write_ordinary, scenario, rounds) for scenario in ORDINARY]
    plan += [(write_attack, scenario, rounds * share) for scenario, (_, share) in ATTACKS.items()]
    folder.mkdir(parents=True, exist_ok=True)
    rows = joblib.Parallel(jobs)(
        joblib.delayed(write)(scenario, f"{seed} {name}", folder / f"{name}.pcap")
        for write, scenario, count in plan
        for name in (f"{scenario.__name__}-{number}" for number in range(count))
    )
    with (folder / "labels.csv").open("w", newline="") as file:
        columns = ("path", "kind", "attackers", "victims", "background", "source")
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(row | {"source": SOURCE} for row in rows)
    return folder / "labels.csv"
