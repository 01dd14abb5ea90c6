"""Ordinary traffic that is easily taken for a device that has been taken over."""

import itertools
import string

from edgeids.scenarios import calls, protocols, takeover
from edgeids.scenarios.calls import BARE_TLS, BINARY, DEAD, GET, POST, SPEECHES, TEXT, TLS, Peer
from edgeids.scenarios.packets import Host
from edgeids.scenarios.site import Site

OWN_PORTS = (22, 993, 1194, 1883, 3389, 8883)
PUSH_PORTS = (443, 443, 80, 5222, 5228)


def _heartbeat(site: Site, device: Host, peer: Peer, is_lasting: bool | None = None) -> None:
    period, jitter = site.spread(1, 3600), site.choice((0.01, 0.01, 0.1, 0.5, 0.9))
    times = calls.timer(site, period, jitter, site.choice((site.some(6, 130), 130)))
    calls.keep_calling(site, device, peer, times, is_lasting=is_lasting)


def _perhaps_show_dns(site: Site, device: Host) -> None:
    if site.chance(0.65):
        calls.show_dns(site, device)


def _vendor(site: Site) -> Peer:
    """A maker's service, which has a host name under the maker's domain."""
    speech = site.choice((TLS, TLS, *SPEECHES))
    usual = {TLS: 443, BARE_TLS: 443, GET: 80, POST: 80, TEXT: 1883}.get(speech, 443)
    is_odd = speech != BARE_TLS and site.chance(0.4)
    port = calls.odd_port(site) if is_odd else usual
    return calls.peer(site, calls.service_name(site), port, speech)


def appliances(site: Site) -> None:
    """They call fixed addresses on any port, in any protocol, and servers that closed years ago."""
    for _ in range(5):
        device = site.inside()
        _perhaps_show_dns(site, device)
        name = site.choice(("", "", protocols.domain(site), calls.service_name(site)))
        port = site.choice((80, 443, calls.odd_port(site), calls.odd_port(site)))
        speech = site.choice(SPEECHES if name else SPEECHES[1:])
        _heartbeat(site, device, calls.peer(site, name, port, speech))


def programs(site: Site) -> None:
    """A computer's updaters, agents and open tabs, perhaps after a download from a bare address."""
    device = calls.computer(site)
    calls.show_dns(site, device)
    if site.chance(0.4):
        takeover.download(site, 2, device)
    for _ in range(5):
        _heartbeat(site, device, _vendor(site))


def open_tabs(site: Site) -> None:
    for port, speech in ((443, TLS), (443, TLS), (443, DEAD), (80, GET), (80, DEAD)):
        device = calls.computer(site)
        calls.show_dns(site, device)
        _heartbeat(site, device, calls.peer(site, protocols.domain(site), port, speech))


def fixed_addresses(site: Site) -> None:
    """Messengers, tunnels and remote sessions, which computers reach with no look-up."""
    for port in (*site.sample(OWN_PORTS, 2), *site.sample(PUSH_PORTS, 2)):
        device = calls.computer(site)
        calls.show_dns(site, device)
        _heartbeat(site, device, calls.peer(site, "", port, site.choice((BINARY, BINARY, DEAD))))
    # With its look-ups out of sight, any server seems to have no name.
    unseen = calls.peer(site, "", calls.odd_port(site), site.choice((BINARY, DEAD)))
    _heartbeat(site, calls.computer(site), unseen)


def meetings(site: Site) -> None:
    """Calls, games and remote desktops are handed an address, and talk as their users do."""
    for port, speech in ((443, BARE_TLS), (calls.odd_port(site), BINARY)):
        device = calls.computer(site)
        _perhaps_show_dns(site, device)
        times = site.moments(1 / site.spread(1, 20), site.some(6, 40), 5)
        calls.keep_calling(site, device, calls.peer(site, "", port, speech), times, is_lasting=True)


def visits(site: Site) -> None:
    """A person at a hobbyist's site or a machine's own page, whose clicks keep no time."""
    for name in ("", "", protocols.domain(site), protocols.domain(site)):
        device, speech = calls.computer(site), site.choice((GET, POST, TLS if name else BARE_TLS))
        port = site.choice((80 if speech in (GET, POST) else 443, calls.odd_port(site)))
        _perhaps_show_dns(site, device)
        clicks = itertools.accumulate(site.spread(1, 200) for _ in range(site.some(8, 40)))
        calls.keep_calling(site, device, calls.peer(site, name, port, speech), clicks)


def swarm(site: Site) -> None:
    """File sharing keeps many peers with no name alive."""
    device, period = calls.computer(site), site.spread(10, 200)
    _perhaps_show_dns(site, device)
    for _ in range(site.some(6, 20)):
        peer = calls.peer(
            site, "", calls.odd_port(site), site.choice((BINARY, BINARY, BARE_TLS, GET, DEAD))
        )
        times = calls.timer(site, period, site.choice((0.01, 0.5)), site.some(10, 60))
        calls.keep_calling(site, device, peer, times, is_lasting=True)


def own_server(site: Site) -> None:
    """An agent that the whole site runs, set up with its server's address."""
    peer, period = calls.peer(site, "", calls.odd_port(site), site.choice(SPEECHES[1:])), 60
    for _ in range(site.randint(6, 12)):
        device = calls.computer(site)
        calls.show_dns(site, device)
        calls.keep_calling(site, device, peer, calls.timer(site, period, 0.05, 40))


def line_protocols(site: Site) -> None:
    """Text in which the server sometimes leads: chat, mail, job queues and consoles."""
    dialogues = (
        (b"PING :server\r\n", b"PONG :server.example\r\n"),
        (b"250 go ahead\r\n", b"RCPT TO:<someone@example.org>"),
        (b'{"method": "job"}', b'{"id": 1, "result": "done", "took": 12}'),
        (b"ok\n", b"put temperature 1700000000 21.5\n"),
    )
    for lead, follow in dialogues:
        talk = site.connect(5, site.inside(), site.anyone(), calls.odd_port(site))
        for _ in range(site.some(2, 60)):
            # "ok" replies to the client's line before it, so comes at once; only the last is late.
            talk.wait(site.spread(1, 30) if lead != b"ok\n" else 0.01)
            talk.receive(len(lead), lead).send(len(follow), follow)
    talk.wait(2).receive(len(lead), lead).send(len(follow), follow)


def unusual_pings(site: Site) -> None:
    """Searches for the path's MTU, random payloads, and hosts that cut their replies short."""
    count, pattern = site.some(10, 200), bytes(range(256)) * 6
    sweep = [pattern[: site.randint(20, 1400)] for _ in range(count)]
    noise = [site.randbytes(56) for _ in range(count)]
    for payloads, longest in ((sweep, 1500), (noise, 1500), (sweep, 68)):
        times = site.beats(site.spread(0.2, 10), count)
        exchanges = (
            (time, sent, sent[:longest] if site.chance(0.95) else None)
            for time, sent in zip(times, payloads, strict=True)
        )
        calls.pings(site, (site.inside(), site.anyone()), exchanges)


def failed_lookups(site: Site) -> None:
    """A browser's probes, search suffixes, a block list, typing errors and lapsed domains."""
    device, suffix = site.inside(), site.choice(("", ".lan", f".{protocols.domain(site)}"))
    lapsed = site.spread(0.005, 0.1)
    for time in site.moments(site.spread(0.1, 20), site.some(100, 600)):
        noise = protocols.token(site, site.randint(7, 15), string.ascii_lowercase)
        name, dice = calls.service_name(site), site.random()
        if dice < lapsed:
            name = f"{noise}.com" if site.chance(0.3) else protocols.domain(site)
        elif dice < 0.3:
            name = site.choice((noise + suffix, name, f"{noise}.{name}"))
        calls.look_up(site, time, device, name, None if dice < 0.3 else site.outside())


def broken_links(site: Site) -> None:
    """Crawlers and package managers miss some paths, and a stale poller the same one for ever."""
    for missing, paths in ((site.spread(0.02, 0.4), 9999), (1.0, site.some(1, 25))):
        names = [f"/{protocols.word(site)}" for _ in range(min(paths, 600))]
        times = site.beats(site.spread(0.5, 100), site.some(50, 600))
        requests = ((time, site.choice(names), not site.chance(missing)) for time in times)
        calls.ask_for_pages(site, (site.anyone(), site.inside()), requests)
