"""Ordinary work that has the shape of an attack: logins, agents, counters, routers and outages."""

from edgeids.decode.packet import ACK, FIN, RST, SYN
from edgeids.scenarios import protocols
from edgeids.scenarios.clients import browse, clutter
from edgeids.scenarios.logins import SERVICES, log_in
from edgeids.scenarios.protocols import BASE32, POST, SSH_BANNER, TLS_PORTS, WebConnection
from edgeids.scenarios.servers import page_sizes, serve_web
from edgeids.scenarios.site import CLOSED, FILTERED, GATEWAY_MAC, OPEN, TXT, A, Site


def frequent_logins(site: Site) -> None:
    """A job logs in with the right password again and again, to one server or to many."""
    client, service = site.anyone(), site.choice(("ssh", "ssh_key", "ftp", *SERVICES))
    servers = [site.inside() for _ in range(site.choice((1, 1, site.some(2, 60))))]
    for time in site.beats(site.spread(0.1, 6), site.some(60, 300)):
        session = log_in(site, time, client, site.choice(servers), service)
        session.send(site.some(20, 400)).receive(site.some(30, 900)).close()


def mistyped_logins(site: Site) -> None:
    """People get their password wrong and then right, and a device or two keep an old one."""
    server, service = site.inside(), site.choice([*SERVICES])
    people = [site.anyone() for _ in range(site.some(10, 300))]
    giving_up = site.sample(people, site.randint(0, 6))
    for person, time in zip(people, site.moments(site.spread(0.02, 1), len(people)), strict=True):
        mistakes = site.choice((0, 0, 0, 0, 1, 1, 2, 3, 4))
        for is_right in [False] * mistakes + [person not in giving_up]:
            session = log_in(site, time, person, server, service, [is_right], delay=1)
            time = session.time + site.uniform(2, 10)
            session.close()


def stale_passwords(site: Site) -> None:
    """A phone or a mapped drive tries an old password every so often, for hours."""
    server = site.anyone()
    service = site.choice(("imap", "pop3", "smtp", "smb2", "kerberos", "ldap"))
    for device in [site.anyone() for _ in range(site.randint(1, 4))]:
        period, start = site.choice((300, 300, 600, 900)), site.uniform(0, 300)
        for turn in range(site.some(20, 150)):
            log_in(site, start + turn * period, device, server, service, [False]).close()


def directory_outage(site: Site) -> None:
    """A server cannot check passwords for a while, and refuses everyone."""
    server, service = site.inside(), site.choice(("imap", "smtp", "smb2", "ldap", "ssh"))
    for person in [site.anyone() for _ in range(site.some(15, 150))]:
        start = site.uniform(0, 300)
        for turn, is_right in enumerate((True, True, True, True, False, False, False, True)):
            log_in(site, start + 300 * turn, person, server, service, [is_right]).close()


def banner_checks(site: Site) -> None:
    """A load balancer reads a login service's greeting, and hangs up."""
    balancer, server = site.inside(), site.inside()
    port, greeting = site.choice(((22, SSH_BANNER), (21, b"220 ready\r\n"), (25, b"220 ESMTP\r\n")))
    says_goodbye = site.chance(0.5)
    for time in site.beats(site.spread(0.1, 3), site.some(100, 400)):
        check = site.connect(time, balancer, server, port).receive(len(greeting), greeting)
        if says_goodbye:
            check.send(21, SSH_BANNER) if port == 22 else check.send(6, b"QUIT\r\n")
        check.close()


def pings_of_gateway(site: Site) -> None:
    """Every device watches its uplink, which may fail."""
    gateway, devices = site.inside(), [site.inside() for _ in range(round(site.load(20, 300)))]
    seconds = max(30, 4000 // len(devices))
    fails_at = site.choice((seconds, seconds, seconds / 2))
    for device in devices:
        start = site.random()
        for second in range(seconds):
            site.ping(start + second, device, gateway, second < fails_at)


def counters(site: Site) -> None:
    """Servers send tiny measurements by UDP, and the collector never answers."""
    collector, port = site.inside(), site.choice((8125, 514, 2003, 8089, site.port()))
    senders = [(site.inside(), site.port()) for _ in range(site.some(1, 40))]
    rate, size = site.load(20, 1500), site.some(10, 120)
    if site.chance(0.4):
        clutter(site, collector, 30)
    for time in site.moments(rate, int(min(60 * rate, 20000))):
        site.traffic.udp(time, (*site.choice(senders), collector, port), size + site.randrange(4))


def server_reboot(site: Site) -> None:
    """Hundreds of clients retry a server that is first silent, then refuses, then serves again."""
    server, port = site.inside(), site.choice((80, 443, 445, 1883, 3306, 5432, 6379, 9999))
    clients = [site.anyone() for _ in range(round(site.load(50, 500)))]
    pause, refuses_from = site.spread(0.7, 5), site.choice((10, 20, 30))
    for client in clients:
        for start in (site.uniform(0, 5), site.uniform(31, 34)):
            site.connect(start, client, server, port).send(90).receive(site.some(50, 3000)).close()
        time = 10 + site.uniform(0, pause)
        while time < 30:
            site.fail(time, client, server, port, FILTERED if time < refuses_from else CLOSED)
            time += pause * site.uniform(0.8, 1.6)


def shared_backend(site: Site) -> None:
    """A proxy keeps a server busy beside other visitors, and goes on trying while it is down."""
    proxy, server = site.anyone(), site.inside()
    port = site.choice((protocols.web_port(site), site.randrange(1024, 20000)))
    rate, sizes = site.load(3, 100), page_sizes(site)
    serve_web(site, server, port, site.spread(0.5, 5), 100)
    for time in site.moments(20, site.choice((0, site.some(20, 200)))):
        WebConnection(site, time, proxy, server, port).request(400, sizes()).wait(50).close()
    down_until, state = site.choice((0, site.uniform(30, 45))), site.choice((CLOSED, FILTERED))
    for time in site.moments(rate, int(55 * rate)):
        if 25 < time < down_until:
            site.fail(time, proxy, server, port, state)
        else:
            WebConnection(site, time, proxy, server, port).request(400, sizes()).close()


def api_calls(site: Site) -> None:
    """Programs ask an API for small answers, or post measurements, many times a second."""
    server, port, answer = site.anyone(), protocols.web_port(site), site.some(60, 800)
    keeps_alive, is_posting = site.chance(0.5), site.chance(0.5)
    clients = [site.anyone() for _ in range(site.choice((1, site.some(2, 40))))]
    rate = site.load(1, 30 if keeps_alive else 10) / len(clients) ** 0.3
    for client in clients:
        web, asked = WebConnection(site, site.random(), client, server, port), site.some(80, 500)
        for time in site.beats(rate, max(int(20 * rate), 1200 // len(clients)), 1):
            web = web if keeps_alive else WebConnection(site, time, client, server, port)
            web.tcp.time = max(time, web.tcp.time)
            if port in TLS_PORTS and not keeps_alive:  # the end of a handshake is a turn too
                web.tcp.send(80).receive(answer)
            web.request(site.randint(200, 1400) if is_posting else asked, answer)
            if not keeps_alive:
                web.tcp.close()


def file_sync(site: Site) -> None:
    """Many small files go up on a few connections, and each gets the same receipt."""
    client, server, port = site.anyone(), site.anyone(), protocols.web_port(site)
    connections, receipt, largest = site.randint(1, 8), site.some(150, 1200), site.some(4000, 60000)
    pause = connections / site.load(10, 200)
    for _ in range(connections):
        web = WebConnection(site, site.random(), client, server, port)
        for _ in range(1500 // connections):
            web.send(site.some(600, largest), POST).receive(receipt).wait(pause)
        web.tcp.close()


def busy_router(site: Site) -> None:
    """A router asks for each address that anyone beyond it tries, in use or not."""
    router, user = site.numbered(1)._replace(mac=GATEWAY_MAC), site.inside()
    numbers, alive = [*range(2, site.some(40, 1000))], site.uniform(0, 0.4)
    numbers = site.sample(numbers, len(numbers)) if site.chance(0.5) else numbers
    living = set(site.sample(numbers, int(alive * len(numbers))))
    for start in site.moments(1 / site.spread(1000, 8000), site.choice((1, 4, 8))):
        site.connect(start, user, site.outside(), 443).send(300).receive(2000).close()
        times = site.beats(site.spread(0.02, 500), len(numbers), start + 1)
        for number, time in zip(numbers, times, strict=True):
            for again in range(1 if number in living else 3):
                site.traffic.look_up(time + again, router, site.numbered(number), number in living)


def policy_lookups(site: Site) -> None:
    """A mail server asks for the TXT records of senders, many of which share a provider."""
    server, dns, provider = site.anyone(), site.anyone(), protocols.domain(site)
    own_port = site.choice((0, site.port()))
    signer, rate = protocols.domain(site), site.load(0.02, 0.5)
    checks = site.choice((1, 2, 3))  # of SPF, DMARC and DKIM, for each message
    for time in site.moments(rate, site.some(100, 400)):
        sender = f"{protocols.word(site)}.{provider}"
        names = [part + sender for part in site.sample(("", "_dmarc.", "s1._domainkey."), checks)]
        if site.chance(0.2):
            selector = protocols.token(site, 32, BASE32)
            names.append(f"{selector}._domainkey.{protocols.domain(site)}")
            names += [f"{selector}.dkim.{signer}"] * site.chance(0.25 / rate)
        for name in names:
            site.ask(time, (server, own_port or site.port(), dns, 53), name, TXT)


def many_names(site: Site) -> None:
    """One domain with thousands of hosts, some machine-named, asked about from one port or many."""
    client, server, zone = site.anyone(), site.anyone(), protocols.domain(site)
    own_port = site.choice((0, site.port()))
    delay = site.choice((site.spread(0.001, 0.3), 0.03, None))
    hashed, length = site.choice((0, 0.3, 0.9)), site.randint(10, 32)
    for time in site.beats(site.spread(0.1, 50), round(site.load(60, 2000))):
        label = protocols.token(site, length) if site.chance(hashed) else protocols.word(site)
        name = f"{label}.{site.choice(('', 'cdn.', 'safeframe.'))}{zone}"
        site.ask(time, (client, own_port or site.port(), server, 53), name, A, delay)


def crowded_server(site: Site) -> None:
    """Thousands of visitors, a few of whom vanish or come back to a dead connection."""
    server, port, lost = site.inside(), protocols.web_port(site), site.uniform(0.01, 0.06)
    for time in site.moments(site.load(50, 700), 5000):
        visitor = site.outside()
        if site.chance(lost):
            flags = site.choice((SYN, ACK, RST, FIN | ACK))
            site.knock(time, (visitor, site.port(), server, port), FILTERED, flags)
        else:
            site.connect(time, visitor, server, port).send(300).receive(
                site.some(200, 1400)
            ).close()


def acknowledged_streams(site: Site) -> None:
    """Telemetry, games and tunnels: a steady stream of datagrams, and now and then one back."""
    sender, receiver, port = site.anyone(), site.anyone(), site.randrange(1024, 60000)
    ends = (sender, site.port(), receiver, port)
    rate = site.spread(10, 300)
    size = site.some(20, 1400)
    for time in site.beats(rate, int(min(120 * rate, 9000))):
        site.datagram(time, ends, size, OPEN if site.chance(0.05 / rate) or not time else FILTERED)


def busy_gateway(site: Site) -> None:
    """A large site behind one address, where a filter blocks some of the servers on each page."""
    browse(site, [site.anyone()], site.spread(10, 60), 300)


def half_seen_office(site: Site) -> None:
    """Only what comes in, so many hosts get answers and calls that look unasked for."""
    desks = [site.inside() for _ in range(site.some(8, 80))]
    browse(site, desks, site.load(0.5, 10), site.some(100, 250), resolver=site.outside())
    for desk in site.sample(desks, site.randint(0, min(len(desks), 20))):
        call = (site.outside(), site.choice((443, 3478, 8801)), desk, site.port())
        for time in site.beats(site.spread(50, 300), 1000):
            site.traffic.udp(time, call, 1100)
    site.traffic.keep(lambda frame: frame.content[6:12] == GATEWAY_MAC)


def noisy_network(site: Site) -> None:
    """What a whole public network gets from the Internet: a little for each address."""
    hosts = [site.inside() for _ in range(site.some(16, 250))]
    for time in site.moments(len(hosts) * site.load(0.02, 0.3), 2000):
        port = site.choice((22, 23, 80, 443, 445, 3389, site.randrange(1, 65536)))
        site.fail(time, site.outside(), site.choice(hosts), port, site.choice((FILTERED, CLOSED)))
