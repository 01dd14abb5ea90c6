"""Ordinary traffic of pollers, schedulers and management tools."""

from edgeids.scenarios import protocols
from edgeids.scenarios.packets import Host
from edgeids.scenarios.protocols import SSH_BANNER, UNAUTHORISED, WebConnection, start_ssh
from edgeids.scenarios.site import CLOSED, FILTERED, OPEN, REJECTED, Site


def _check(site: Site, time: float, poller: Host, host: Host, port: int, is_up: bool) -> None:
    if port == 0:
        site.ping(time, poller, host, is_up)
    elif port == 161:
        site.datagram(time, (poller, site.port(), host, port), 45, OPEN if is_up else FILTERED)
    elif not is_up:
        site.fail(time, poller, host, port, FILTERED)
    elif port == 22:
        site.connect(time, poller, host, port).receive(21, SSH_BANNER).send(20, SSH_BANNER).close()
    elif port in (80, 9100):
        WebConnection(site, time, poller, host, port).request(200, site.some(3000, 9000)).close()
    else:
        site.connect(time, poller, host, port).close()


def monitoring(site: Site) -> None:
    """Every host is checked in every round. A few are down, and then perhaps a whole rack."""
    poller, hosts = site.inside(), [site.inside() for _ in range(round(site.load(8, 400)))]
    down = set(site.sample(hosts, int(len(hosts) * site.uniform(0.02, 0.16))))
    ports = [site.choice((0, 0, 161, 10050)), site.choice((22, 80, 9100, 445, 3389, 3306, 5666))]
    period, rounds = site.choice((30, 60, 60, 300)), max(4, 1200 // len(hosts) // len(ports))
    rate, loses_rack = len(hosts) / site.uniform(0.5, period), site.chance(0.3)
    for turn in range(rounds):
        if loses_rack and turn == rounds // 2:
            down |= set(hosts[: len(hosts) // 2])
        for host, time in zip(hosts, site.beats(rate, len(hosts), turn * period), strict=True):
            site.traffic.look_up(time, poller, host, host not in down)
            for port in ports:
                _check(site, time + 0.002, poller, host, port, host not in down)


def gateway_lookups(site: Site) -> None:
    """Seen from a switch port, where the requests come by and the answers do not."""
    gateway, hosts = site.inside(), [site.inside() for _ in range(site.some(10, 150))]
    sees_answers, period = site.chance(0.5), site.spread(60, 600)
    absent = site.randint(0, 24) / len(hosts)  # and still sent to, from outside
    for host in hosts:
        is_asleep = site.chance(absent)
        for time in site.moments(1 / period, 8):
            if not is_asleep:
                site.traffic.look_up(
                    max(0, time - site.uniform(0, period)), host, gateway, sees_answers
                )
            site.traffic.look_up(time, gateway, host, sees_answers and not is_asleep)


def modbus(site: Site) -> None:
    """A new connection for every poll."""
    master, port = site.inside(), site.choice((502, 502, 102, 20000, 44818))
    units, rate = [site.inside() for _ in range(site.some(1, 30))], site.spread(0.2, 20)
    for unit in units:
        for time in site.beats(rate, 1500 // len(units), site.random()):
            site.connect(time, master, unit, port).send(12).receive(29).close()


def http_polling(site: Site, challenges: int = 0) -> None:
    """A dashboard or a health check asks the same again and again."""
    client, server, port = site.anyone(), site.anyone(), protocols.web_port(site)
    answer, keeps_alive = site.some(150, 20000), site.chance(0.4)
    web = WebConnection(site, 0, client, server, port)
    for time in site.beats(
        site.spread(0.1, (10 if keeps_alive else 3) / (1 + challenges)), site.some(200, 1500)
    ):
        web = web if keeps_alive else WebConnection(site, time, client, server, port)
        web.tcp.time = max(time, web.tcp.time)
        for _ in range(challenges):
            web.request(180, 400, UNAUTHORISED)
        web.request(400, answer)
        if not keeps_alive:
            web.tcp.close()


def challenged_polling(site: Site) -> None:
    """Digest and NTLM logins are turned down once or twice before every success."""
    http_polling(site, challenges=site.choice((1, 1, 2)))


def page_reloads(site: Site) -> None:
    """A browser checks every file of a large page, and each answer is "not modified"."""
    client, server, port = site.anyone(), site.anyone(), protocols.web_port(site)
    files, answer = site.some(40, 250), site.some(150, 500)
    for start in site.moments(0.01, site.randint(1, 4)):
        for _ in range(6):
            web = WebConnection(site, start + site.random() / 10, client, server, port)
            for _ in range(files // 6):
                web.request(site.randint(400, 600), answer).wait(site.spread(0.005, 0.1))
            web.tcp.wait(5).close()


def package_download(site: Site) -> None:
    """Hundreds of files from one server, as fast as they come."""
    client, server, port = site.inside(), site.anyone(), protocols.web_port(site)
    for _ in range(site.some(1, 16)):
        web, reconnects = WebConnection(site, site.random(), client, server, port), site.chance(0.3)
        for _ in range(site.some(20, 200)):
            web.request(site.randint(180, 260), site.some(500, 200000))
            web.tcp.wait(site.spread(0.002, 0.2))
            if reconnects:
                web.tcp.close()
                web = WebConnection(site, web.tcp.time, client, server, port)


def configuration_management(site: Site) -> None:
    """Each task of a play logs in to each host, to copy a module or to run it."""
    controller, hosts = site.inside(), [site.inside() for _ in range(site.some(1, 60))]
    tasks, pause = site.some(5, 40), site.spread(0.3, 6)
    for host in hosts[: 600 // tasks]:
        time = site.uniform(0, 3)
        for _ in range(tasks):
            session = start_ssh(site, time, controller, host, 22).send(600).receive(36)
            session.send(120).receive(700)
            module = site.some(20000, 150000) if site.chance(0.65) else site.some(100, 900)
            session.send(module).wait(site.spread(0.05, 2)).receive(site.some(100, 6000)).close()
            time = session.time + pause * site.random()


def scheduled_logins(site: Site) -> None:
    """A job that logs in every minute or so, and people who mistype a password."""
    client, server, port = site.anyone(), site.anyone(), site.choice((22, 22, 22, 21, 23, 2222))
    period, payload = site.choice((60, 60, 120, 300, 900)), site.some(50, 60000)
    for turn in range(site.some(20, 300)):
        if port in (21, 23):
            session = site.connect(turn * period, client, server, port).receive(40, b"220 ")
            session.send(12).receive(34).send(14).receive(23, b"230 ").send(20).receive(60)
        else:
            session = start_ssh(site, turn * period, client, server, port).send(600).receive(36)
        session.send(payload).wait(site.spread(0.1, 3)).receive(site.some(60, 400)).close()
    person = site.anyone()
    for time in site.moments(0.1, site.randint(2, 5), site.uniform(0, 600)):
        site.connect(time, person, server, 21).send(14).receive(22, b"530 ").close()
        start_ssh(site, time, person, server, 22).wait(3).send(84).receive(52).close()


def dead_server(site: Site, was_up: bool = True) -> None:
    """Clients keep trying a server that has gone down."""
    server, port = site.anyone(), site.choice((80, 443, 1883, 3306, 5432, 445, 22, 8080, 9999))
    state = site.choice((CLOSED, FILTERED, FILTERED, REJECTED))
    clients = [site.inside() for _ in range(site.some(3, 150 if was_up else 80))]
    rate = min(site.spread(0.2, 5), (100 if was_up else 30) / len(clients))
    for client in clients:
        if was_up:
            connection = site.connect(site.random(), client, server, port)
            connection.send(200).receive(site.some(50, 9000)).close()
        for time in site.beats(rate, max(30, 2500 // len(clients)), 5 + site.random() / rate):
            site.fail(time, client, server, port, state)


def long_dead_server(site: Site) -> None:
    """The same, but it went down before the capture began."""
    dead_server(site, was_up=False)


def load_balancer(site: Site) -> None:
    """Health checks that reset the connection before it is complete."""
    balancer, port = site.inside(), protocols.web_port(site)
    backends, rate = [site.inside() for _ in range(site.some(1, 20))], site.spread(0.1, 2)
    for backend in backends:
        for time in site.beats(rate, 1500 // len(backends), site.random()):
            site.knock(time, (balancer, site.port(), backend, port), OPEN)
