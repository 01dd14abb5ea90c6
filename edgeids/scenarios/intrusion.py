"""Password guessing and DNS tunnels."""

import textwrap

from edgeids.scenarios import protocols
from edgeids.scenarios.attack import Attack
from edgeids.scenarios.packets import Host
from edgeids.scenarios.protocols import BASE32, BASE64, HEX, TLS_HANDSHAKE, UNAUTHORISED
from edgeids.scenarios.site import CNAME, MX, NULL, SRV, TXT, A, Connection, Site

# A service's port, and how it says no where that is readable.
LOGIN_SERVICES = {
    "ssh": (22, b""),
    "rdp": (3389, b""),
    "vnc": (5900, b""),
    "telnet": (23, b"Login incorrect\r\n"),
    "ftp": (21, b"530 Login incorrect."),
    "pop3": (110, b"-ERR [AUTH] failed"),
    "imap": (143, b"a2 NO [AUTHENTICATIONFAILED]"),
    "smtp": (587, b"535 5.7.8 Error"),
    "mysql": (3306, b"\x48\x00\x00\x02\xff\x15\x04#28000"),
    "http": (80, UNAUTHORISED),
}


def _greet(site: Site, time: float, ends: tuple[Host, Host, int], service: str) -> Connection:
    if service == "ssh":
        return protocols.start_ssh(site, time, *ends)
    connection = site.connect(time, *ends)
    if service == "rdp":
        return connection.send(47).receive(19).send(300, TLS_HANDSHAKE).receive(1200, TLS_HANDSHAKE)
    return connection if service == "http" else connection.receive(40)


def brute_force(site: Site, rate: float | None = None, count: int | None = None) -> Attack:
    """`rate` is connections a second."""
    service = site.choice(("ssh", "ssh", "ssh", "ssh", "ftp", "rdp", "telnet", *LOGIN_SERVICES))
    port, rejection = LOGIN_SERVICES[service]
    if service in ("ssh", "http") and site.chance(0.3):
        port = site.randrange(900, 60000)
    attacker, victim = site.anyone(), site.anyone()
    rate, count = rate or site.pace(0.04, 60), count or site.some(20, 500)
    guesses = 1 if service in ("rdp", "vnc", "mysql") else site.choice((1, 1, 3, 6))
    if service in ("http", "pop3", "smtp", "ftp") and site.chance(0.3):
        guesses, count = site.some(20, 200), site.some(1, 8)  # a server that never hangs up
    delay = site.choice((0.005, 0.1, 2, 3))
    for time in site.beats(rate, count, 5):
        session = _greet(site, time, (attacker, victim, port), service)
        for _ in range(guesses):
            if service in ("ftp", "telnet", "pop3"):
                session.send(site.randint(10, 18), b"USER").receive(34)
            session.send(84 + 16 * site.getrandbits(1), protocols.GET if service == "http" else b"")
            session.wait(delay).receive(52, rejection)
        if site.chance(0.8):
            session.close()
        else:
            session.reset()
    return Attack([attacker], [victim], session.time)


def dns_tunnel(site: Site, rate: float | None = None, count: int | None = None) -> Attack:
    """`rate` is queries a second."""
    rate, count = rate or site.spread(0.1, 300), count or round(site.pace(25, 2000))
    client, server = site.inside(), site.anyone()
    domain = site.choice(("", "t.", "tunnel.")) + protocols.domain(site)
    alphabet, own_port = site.choice((HEX, BASE32, BASE32, BASE64)), site.choice((0, site.port()))
    types = site.choice(([TXT], [NULL], [CNAME], [TXT, CNAME, MX], [A], [SRV]))
    # Between payloads a tunnel polls with short names; one that only leaks data never does.
    busy = 1 if types[0] in (A, SRV) else site.choice((0, 0.1, 0.5, 1))
    longest, poll = site.choice((site.some(60, 215), 210)), site.randint(5, 24)
    label, answered = site.choice((63, 63, 57, 32)), site.chance(0.9)
    for time in site.beats(rate, count, 5):
        length = (
            site.choice((longest, longest, site.randint(30, longest)))
            if site.chance(busy)
            else poll
        )
        payload = protocols.token(site, length, alphabet)
        name = ".".join([*textwrap.wrap(payload, label, break_on_hyphens=False), domain])
        ends = (client, own_port or site.port(), server, 53)
        site.ask(time, ends, name, site.choice(types), 0.03 if answered else None)
    return Attack([client], [server], time)
