"""Ordinary traffic of busy servers."""

from collections.abc import Callable

from edgeids.scenarios import protocols
from edgeids.scenarios.packets import Host
from edgeids.scenarios.protocols import WebConnection
from edgeids.scenarios.site import AAAA, CLOSED, FILTERED, MX, OPEN, PTR, TXT, A, Site


def page_sizes(site: Site) -> Callable[[], int]:
    """A site's answers: some popular ones of fixed size, and a long tail."""
    popular = [site.some(150, 20000) for _ in range(site.choice((1, 2, site.some(3, 30))))]
    share = site.uniform(0.2, 0.8)
    return lambda: site.choice(popular) if site.chance(share) else site.some(200, 30000)


def serve_web(site: Site, server: Host, port: int, rate: float, count: int) -> None:
    sizes = page_sizes(site)
    visitors = [site.outside() for _ in range(max(5, count // site.randint(2, 6)))]
    for time in site.moments(rate, count):
        client = site.choice(visitors)
        if site.chance(0.02):  # a browser that raced two addresses, or a lost packet
            site.knock(time, (client, site.port(), server, port), site.choice((OPEN, FILTERED)))
            continue
        web = WebConnection(site, time, client, server, port)
        for _ in range(site.some(1, 6) if site.chance(0.88) else 0):
            web.request(site.some(250, 900), sizes()).wait(site.spread(0.005, 1))
        web.tcp.wait(site.spread(0.01, 40)).close()


def web_server(site: Site) -> None:
    serve_web(
        site, site.inside(), protocols.web_port(site), site.spread(5, 500), site.some(600, 3000)
    )


def api_server(site: Site) -> None:
    """Many devices that each ask now and then, and all get the same short answer."""
    server, port, answer = site.inside(), protocols.web_port(site), site.some(100, 2000)
    devices, period = [site.anyone() for _ in range(site.some(20, 300))], site.spread(0.5, 60)
    for device in devices:
        for time in site.beats(1 / period, 1, site.uniform(0, period)):
            for turn in range(max(20 if period < 3 else 4, 2000 // len(devices))):
                web = WebConnection(site, time + turn * period, device, server, port)
                web.request(300, answer).close()


def reverse_proxy(site: Site) -> None:
    proxy, backend, port = site.inside(), site.inside(), protocols.web_port(site)
    sizes, rate, requests = page_sizes(site), site.spread(5, 600), site.some(1000, 4000)
    pool = [WebConnection(site, 0, proxy, backend, port) for _ in range(site.choice((0, 0, 8, 64)))]
    for time in site.moments(rate, requests):
        web = site.choice(pool) if pool else WebConnection(site, time, proxy, backend, port)
        web.tcp.time = max(time, web.tcp.time)
        web.request(site.some(300, 1200), sizes())
        if not pool:
            web.tcp.close()


def api_behind_proxy(site: Site) -> None:
    """Most answers are one and the same, such as "nothing new"."""
    proxy, backend, port = site.inside(), site.inside(), protocols.web_port(site)
    usual, share = site.some(150, 2000), site.uniform(0.5, 0.8)
    for time in site.moments(site.spread(10, 600), 1500):
        answer = usual if site.chance(share) else site.some(200, 9000)
        WebConnection(site, time, proxy, backend, port).request(400, answer).close()


def held_connections(site: Site) -> None:
    """Long polls and web sockets: hundreds lie open, and the client may have spoken last."""
    proxy, server, port = site.inside(), site.anyone(), protocols.web_port(site)
    is_poll, through_proxy = site.chance(0.5), site.chance(0.6)
    for time in site.moments(site.spread(1, 40), site.some(50, 700)):
        web = WebConnection(site, time, proxy if through_proxy else site.outside(), server, port)
        web.request(site.some(300, 900), site.some(150, 3000))
        for _ in range(4):
            if is_poll:
                web.send(site.some(300, 900)).wait(site.uniform(5, 50))
                web.tcp.receive(site.some(150, 2000))
            else:
                web.tcp.wait(site.uniform(5, 40)).send(site.some(6, 200))
                web.tcp.receive(site.some(2, 400) if site.chance(0.9) else 0)
        web.tcp.close()


def slow_backend(site: Site) -> None:
    """A proxy's requests each wait on a connection of their own, dozens at a time."""
    proxy, server, port = site.inside(), site.inside(), protocols.web_port(site)
    wait = site.spread(4, 40)
    for time in site.moments(site.spread(5, 50) / wait, site.some(150, 500)):
        web = WebConnection(site, time, proxy, server, port)
        web.send(site.some(300, 900)).wait(wait * site.uniform(0.5, 1.5))
        web.tcp.receive(site.some(200, 20000)).close()


def message_broker(site: Site) -> None:
    """MQTT: every device reconnects at once, then publishes without an answer."""
    broker, gateway, port = site.inside(), site.outside(), site.choice((1883, 8883, 5672))
    behind_nat = site.chance(0.4)
    for time in site.moments(site.spread(3, 500), site.some(80, 1500)):
        device = gateway if behind_nat else site.anyone()
        connection = site.connect(time, device, broker, port).send(60).receive(4)
        for _ in range(5):
            connection.wait(site.uniform(2, 30)).send(site.some(20, 200)).acknowledge()


def resolver(site: Site) -> None:
    server, clients = site.inside(), [site.inside() for _ in range(site.some(1, 100))]
    providers = [protocols.domain(site) for _ in range(8)]
    networks = [site.outside() for _ in range(60)]
    authorities = [
        site.outside(site.choice([None, *networks])) for _ in range(site.choice((2, 900, 4000)))
    ]
    names = [protocols.host_name(site, providers) for _ in range(site.some(300, 3000))]
    lost = site.spread(0.01, 0.25)
    for time in site.moments(site.spread(0.3, 1500), site.some(1500, 8000)):
        name, record_type = names[int(len(names) * site.random() ** 2)], site.choice((A, A, AAAA))
        site.ask(time, (site.choice(clients), site.port(), server, 53), name, record_type)
        if site.chance(0.5):
            delay = None if site.chance(lost) else site.spread(0.005, 0.4)
            site.ask(time, (server, site.port(), site.choice(authorities), 53), name, A, delay)


def mail_server(site: Site) -> None:
    """Each message brings reverse, block-list and policy lookups, all of new names."""
    server, dns, block_list = site.inside(), site.anyone(), f"zen.{protocols.domain(site)}"
    relay = site.outside() if site.chance(0.4) else None
    for time in site.moments(site.spread(0.05, 10), site.some(100, 800)):
        sender, origin = relay or site.outside(), protocols.domain(site)
        backwards = ".".join(map(str, site.randbytes(4)))
        reverse = ".".join(protocols.token(site, 32)) + ".ip6.arpa"
        for name, record_type in (
            (reverse if site.ipv6 else f"{backwards}.in-addr.arpa", PTR),
            (f"{backwards}.{block_list}", site.choice((A, A, A, TXT))),
            *((origin, TXT), (origin, MX), (f"_dmarc.{origin}", TXT)),
        ):
            site.ask(time, (server, site.port(), dns, 53), name, record_type)
        session = site.connect(time, sender, server, 25).receive(50, b"220 ")
        for _ in range(4):
            session.send(site.some(20, 60)).receive(site.some(14, 150), b"250 ")
        session.send(site.some(1000, 90000)).receive(40, b"250 ").close()


def database(site: Site) -> None:
    """An application that logs in anew for every page."""
    application, server = site.inside(), site.inside()
    port, queries = site.choice((3306, 5432, 1433, 6379, 389, 445, 993, 110)), site.some(1, 6)
    is_uniform = site.chance(0.4)
    for time in site.moments(site.spread(0.02, 100), site.some(100, 1200)):
        session = site.connect(time, application, server, port).receive(78).send(120).receive(11)
        for _ in range(queries):
            session.send(90).receive(300 if is_uniform else site.some(20, 9000))
        if site.chance(0.01):
            session.send(60).receive(40, b"-ERR unknown")
        session.close()


def collector(site: Site) -> None:
    """Logs and flow records, which are never answered, and time, which is."""
    server, port = site.inside(), site.choice((514, 2055, 8125, 162, 123, 1812, 5060))
    senders = [(site.anyone(), site.port()) for _ in range(site.some(1, 200))]
    is_answered, keeps_port = port in (123, 1812, 5060), site.chance(0.8)
    rate = site.load(2, 1000 if keeps_port or is_answered else 15)
    for time in site.moments(rate, int(min(max(1500, 60 * rate), 15000))):
        sender, own_port = site.choice(senders)
        ends = (sender, own_port if keeps_port else site.port(), server, port)
        site.datagram(time, ends, site.some(48, 900), OPEN if is_answered else FILTERED)


def background_noise(site: Site) -> None:
    """What any public address gets: a packet or two each from all over."""
    address = site.outside()
    for time in site.moments(site.spread(0.02, 3), site.some(300, 3000)):
        port = site.choice((22, 23, 80, 443, 445, 3389, site.randrange(1, 65536)))
        site.fail(time, site.outside(), address, port, site.choice((FILTERED, CLOSED)))
