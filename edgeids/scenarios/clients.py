"""Ordinary traffic that a site's clients cause, much of it easily taken for an attack."""

from edgeids.decode.packet import ACK, FIN, RST
from edgeids.scenarios import protocols
from edgeids.scenarios.packets import Host
from edgeids.scenarios.protocols import WebConnection
from edgeids.scenarios.site import AAAA, CLOSED, FILTERED, HTTPS, OPEN, REJECTED, A, Site


def browse(
    site: Site,
    clients: list[Host],
    rate: float,
    visits: int,
    outage: float = float("inf"),
    resolver: Host | None = None,
) -> None:
    """Page loads: a burst of lookups and connections, a few of which fail or lie idle."""
    resolver = resolver or site.anyone()
    providers = [protocols.domain(site) for _ in range(6)]
    networks = [site.outside() for _ in range(site.randint(8, 40))]
    servers = [
        (protocols.host_name(site, providers), site.outside(site.choice([None, *networks])))
        for _ in range(site.some(40, 1500))
    ]
    blocked = set(site.sample(servers, int(len(servers) * site.spread(0.003, 0.08))))
    for start in site.moments(rate, visits):
        client = site.choice(clients)
        for time in site.moments(15, site.some(1, 25), start):
            name, server = entry = servers[int(len(servers) * site.random() ** 2)]
            for record_type in site.choice(((), (A,), (A, AAAA), (A, AAAA, HTTPS))):
                delay = None if time > outage else site.spread(0.002, 0.2)
                site.ask(time, (client, site.port(), resolver, 53), name, record_type, delay)
            if time > outage or entry in blocked:
                # With the resolver out of reach too, only addresses still cached are tried.
                if time < outage or site.chance(0.3):
                    site.fail(time, client, server, 443, FILTERED)
            else:
                _fetch(site, time + 0.02, client, server)


def _fetch(site: Site, time: float, client: Host, server: Host) -> None:
    if site.chance(0.15):
        ends = (client, site.port(), server, 443)
        for moment in site.moments(20, site.some(2, 12), time):
            site.datagram(moment, ends, site.some(40, 1250), OPEN, 1250)
        return
    web = WebConnection(site, time, client, server, 443 if site.chance(0.85) else 80)
    for _ in range(site.some(1, 5) if site.chance(0.9) else 0):
        web.request(site.some(200, 1400), site.some(200, 60000)).wait(site.spread(0.01, 2))
    web.tcp.wait(site.spread(0.01, 60)).close()


def office(site: Site) -> None:
    clients = [site.inside() for _ in range(site.some(1, 40))]
    browse(site, clients, len(clients) * site.spread(0.01, 0.2), site.some(40, 200))


def nat_gateway(site: Site) -> None:
    gateway, push = site.anyone(), site.outside()
    browse(site, [gateway], site.spread(1, 40), site.some(150, 400))
    for time in site.moments(5, site.some(10, 300)):
        web = WebConnection(site, time, gateway, push, 443)
        for _ in range(3):
            web.request(site.some(40, 600), site.some(40, 600)).wait(site.uniform(15, 45))


def uplink_outage(site: Site) -> None:
    clients, visits = [site.inside() for _ in range(site.some(1, 20))], site.some(60, 250)
    rate = len(clients) * site.spread(0.02, 0.2)
    browse(site, clients, rate, visits, outage=site.choice((0, 0.3, 0.5)) * visits / rate)


def phone_without_uplink(site: Site) -> None:
    """Apps work through the addresses of their clouds, which lie close together."""
    phone, clouds = site.anyone(), [site.outside() for _ in range(site.randint(10, 30))]
    servers = [site.outside(site.choice(clouds)) for _ in range(site.some(15, 120))]
    state = site.choice((FILTERED, REJECTED))
    for time in site.moments(site.spread(0.05, 1.5), site.some(100, 600)):
        site.fail(time, phone, site.choice(servers), site.choice((443, 443, 443, 80, 5223)), state)


def blocked_time_pool(site: Site) -> None:
    """A firewall drops a device's NTP, so it keeps drawing new servers from the pool."""
    device, pool = site.anyone(), [site.outside() for _ in range(site.some(10, 150))]
    for time in site.beats(site.spread(0.005, 0.1), site.some(100, 500)):
        site.datagram(time, (device, site.port(), site.choice(pool), 123), 48, FILTERED)


def half_seen_gateway(site: Site) -> None:
    """Only what comes in: every DNS answer and QUIC stream looks unasked for."""
    gateway = site.inside()
    browse(site, [gateway], site.spread(0.5, 20), site.some(150, 400), resolver=site.outside())
    call = (site.outside(), site.choice((443, 3478, 8801)), gateway, site.port())
    for time in site.beats(site.spread(50, 1000), 6000):
        site.traffic.udp(time, call, 1100)
    site.traffic.keep(lambda frame: frame.sender != gateway.address)


def peer_to_peer(site: Site) -> None:
    client, own_port, usual = site.anyone(), site.port(), site.randrange(1500, 60000)
    on_usual, alive = site.uniform(0.02, 0.9), site.uniform(0.02, 0.7)
    relays = [site.outside() for _ in range(4)]
    for time in site.beats(site.spread(0.2, 40), site.some(150, 2500)):
        port = usual if site.chance(on_usual) else site.randrange(1024, 65536)
        peer = site.outside()
        if site.chance(0.05):
            peer, port = site.outside(site.choice(relays)), 40001 + site.randrange(30)
        state = OPEN if site.chance(alive) else site.choice((FILTERED, FILTERED, CLOSED))
        if site.chance(0.7):
            site.datagram(time, (client, own_port, peer, port), site.some(20, 300), state)
        elif state == OPEN:
            site.connect(time, client, peer, port).send(68).receive(site.some(68, 50000)).close()
        else:
            site.fail(time, client, peer, port, state)
    # Peers go on calling after the program has quit.
    for moment in site.moments(site.spread(0.3, 6), site.some(50, 800), time):
        site.datagram(moment, (site.outside(), site.port(), client, own_port), 100, CLOSED)


def traceroute(site: Site) -> None:
    client, routers = site.inside(), [site.outside() for _ in range(30)]
    for start in site.moments(0.02, site.some(1, 12)):
        target, silent_from = site.outside(), site.randint(4, 30)
        times = site.beats(site.spread(3, 300), 90, start)
        for probe, time in enumerate(times):
            sent = site.traffic.udp(time, (client, site.port(), target, 33434 + probe), 32)
            if probe // 3 < silent_from and site.chance(0.8):
                site.traffic.time_exceeded(time + 0.02, routers[probe // 3], client, sent)


def steady_ping(site: Site) -> None:
    """Left running, or from a link monitor. Several hosts may watch one gateway."""
    target, answered = site.anyone(), site.chance(0.7)
    watchers = site.choice((1, 1, site.some(2, 30)))
    for client in [site.inside() for _ in range(watchers)]:
        rate = site.choice((1, 1, 2, 5)) if watchers == 1 else site.choice((0.2, 1))
        for time in site.beats(rate, int(600 * rate), site.random()):
            site.ping(time, client, target, answered)


def passive_ftp(site: Site) -> None:
    client, server, port = site.anyone(), site.anyone(), site.randrange(1100, 50000)
    control = site.connect(0, client, server, 21).receive(40, b"220 ").send(12, b"USER")
    control.receive(34, b"331 ").send(14, b"PASS").receive(23, b"230 ")
    is_blocked = site.chance(0.25)
    files, rate = (
        (site.randint(3, 10), 0.03) if is_blocked else (site.some(20, 600), site.spread(0.3, 40))
    )
    for number, time in enumerate(site.moments(rate, files, 1)):
        control.time = time
        control.send(6, b"PASV").receive(50, b"227 ")
        if is_blocked:
            site.fail(time, client, server, port + number, FILTERED)
        else:
            site.connect(time, client, server, port + number).receive(site.some(100, 90000)).close()


def backup(site: Site) -> None:
    client, server = site.inside(), site.anyone()
    port, pause = site.choice((22, 443, 445, 873, 2049, 9103)), site.spread(0.002, 0.1)
    for _ in range(site.some(1, 8)):
        connection = site.connect(site.random(), client, server, port)
        chunk = site.some(8000, 300000)
        for _ in range(site.some(100, 600)):
            connection.send(chunk).wait(pause)
            if port != 22:
                connection.receive(80)
        connection.close()


def media_streams(site: Site) -> None:
    """Video, calls and tunnels: UDP that nothing answers, in one stream or on many ports."""
    receiver, is_video = site.anyone(), site.chance(0.6)
    sender, port = site.anyone(), site.randrange(5000, 30000, 2)
    is_download = site.chance(0.25)  # QUIC, on a tap that misses the other direction
    streams = site.some(1, 8) if is_video else site.some(1, 30)
    rate = site.load(100, 5000 / streams) if is_video else 50
    size = site.choice((site.randint(1100, 1472), site.some(40, 1100))) if is_video else 172
    if site.chance(0.6):
        clutter(site, receiver, seconds=20)
    for stream in range(streams):
        ends = (site.choice((sender, site.anyone())), site.port(), receiver, port + 2 * stream)
        if is_download:
            ends = (ends[0], 443, receiver, site.port())
        for time in site.beats(rate, min(int(rate * 40), 50000 // streams), site.uniform(0, 8)):
            site.traffic.udp(time, ends, size)


def half_seen_errors(site: Site) -> None:
    """One host's answers to unseen pings or datagrams. Whoever is at fault, it is not that host."""
    host, other, is_ping = site.anyone(), site.anyone(), site.chance(0.5)
    for time in site.beats(site.spread(20, 3000), 3000):
        if is_ping:
            site.ping(time, other, host, answered=True)
        else:
            site.datagram(time, (other, site.port(), host, site.port()), 100, CLOSED)
    site.traffic.keep(lambda frame: frame.sender == host.address)


def clutter(site: Site, host: Host, seconds: float) -> None:
    """What a host gets beside its work: late answers, leftovers of connections, a probe or two."""
    senders = [(site.outside(), site.choice((53, 123, 3478))) for _ in range(site.some(1, 10))]
    for time in site.moments(150 / seconds, 150):
        sender, port = site.choice(senders)
        site.traffic.udp(time, (sender, port, host, site.port()), site.some(48, 300))
        if site.chance(0.3):
            ends = (site.outside(), site.choice((443, site.port())), host, site.port())
            site.knock(time, ends, FILTERED, site.choice((FIN | ACK, RST, ACK)))


def late_packets(site: Site) -> None:
    """Answers that come after the client gave up, and the ends of connections long forgotten."""
    client, server, port = site.inside(), site.anyone(), site.choice((80, 443, 10000, 49153))
    for time in site.beats(site.spread(0.02, 3), site.some(20, 300)):
        site.ask(
            time, (client, site.port(), server, 53), protocols.domain(site), A, site.spread(0.5, 90)
        )
        flags = site.choice((FIN | ACK, RST, ACK))
        site.knock(
            time, (server, port, client, site.port()), site.choice((FILTERED, CLOSED)), flags
        )


def device_discovery(site: Site) -> None:
    """An app tries the handful of ports that its devices may listen on, again and again."""
    phone, devices = site.inside(), [site.inside() for _ in range(site.some(1, 8))]
    ports = site.sample(
        (22, 80, 139, 443, 445, 515, 554, 631, 8008, 8080, 9100, 49152), site.randint(2, 7)
    )
    for start in site.moments(site.spread(0.003, 0.2), site.some(3, 40)):
        for device in devices:
            site.traffic.look_up(start, phone, device, answered=True)
            for port in ports:
                site.fail(start + site.random(), phone, device, port, CLOSED)
