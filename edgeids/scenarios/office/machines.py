"""What the router, the servers and the fixed devices do, day and night."""

from edgeids.scenarios import protocols
from edgeids.scenarios.office.hour import Hour
from edgeids.scenarios.office.plan import WORKING_DAYS
from edgeids.scenarios.protocols import POST, SSH_BANNER, WebConnection
from edgeids.scenarios.site import CLOSED, FILTERED, OPEN

CHECKED_PORTS = {"domain": 389, "files": 445, "mail": 25, "database": 5432}


def _activity(hour: Hour) -> float:
    return hour.bustle * (1 if hour.day < WORKING_DAYS and 8 <= hour.of_day < 18 else 0.15)


def _router(hour: Hour) -> None:
    """It asks for whoever it has packets for, and the cloud writes to computers that have left."""
    office, router = hour.office, hour.office.router
    for start in hour.every(1800, router):
        for time, host in zip(hour.moments(30, 999, start), office.always_on, strict=False):
            hour.traffic.look_up(time, router, host, hour.state(time, host) != FILTERED)
    for start in hour.every(3600, office.cloud["push"]):
        woken = hour.sample(office.computers, min(hour.some(20, 150), len(office.computers)))
        for time, computer in zip(hour.moments(5, 999, start), woken, strict=False):
            is_in = hour.is_in(computer, time)
            for retry in range(1 if is_in else 3):
                hour.traffic.look_up(time + retry, router, computer, is_in)
    for host in office.always_on[len(office.servers) :]:
        for time in hour.every(4 * 3600 + host.address[-1], host):
            hour.lease(time, host, is_renewal=True)
        for time in hour.every(2048, host):
            hour.exchange(time, (host, 123, office.cloud["time"], 123), 48)


def _monitoring(hour: Hour) -> None:
    office, monitor, balancer = hour.office, hour.servers["monitor"], hour.servers["balancer"]
    unplugged = office.phones[:3]
    for start in hour.every(600, monitor):
        for number, host in enumerate(office.always_on):
            time = start + number * 0.01
            if host != monitor:
                is_up = host not in unplugged and hour.state(time, host) != FILTERED
                hour.ping(time, monitor, host, is_up)
        for printer in office.printers:
            hour.exchange(start + 5, (monitor, hour.port(), printer, 161), 90)
    for time in hour.every(300, monitor):
        hour.fetch(time, monitor, hour.servers["intranet"], 80, (120, 640))
        for name, port in CHECKED_PORTS.items():
            if hour.reaches(time, monitor, hour.servers[name], port):
                hour.connect(time, monitor, hour.servers[name], port).close()
    for time in hour.every(30, balancer):
        hour.connect(time, balancer, hour.servers["jobs"], 22).receive(21, SSH_BANNER).reset()
    for name in ("intranet", "database", "mail"):
        ends = (hour.servers[name], 40000 + len(name), monitor, 8125)
        times = [*hour.every(20, ends[0])]
        for start in hour.sometimes(0.15 * _activity(hour)):
            times += hour.moments(hour.spread(10, 80), hour.some(300, 2000), start)
        for time in times:
            if hour.state(time, ends[0]) == OPEN:
                hour.traffic.udp(time, ends, hour.randint(24, 90), b"app.requests:1|c")


def _jobs(hour: Hour) -> None:
    jobs, intranet, api = hour.servers["jobs"], hour.servers["intranet"], hour.office.cloud["api"]
    logins = [(time, "intranet") for time in hour.every(120, jobs)]
    for start in hour.every(1800, jobs):
        logins += [(start + hour.random(), name) for name in hour.servers if name != "jobs"]
    for time, name in logins:
        for connection in hour.log_in(time, jobs, name, "ssh_key"):
            connection.wait(hour.spread(0.02, 2)).receive(hour.some(36, 900))
    for time in hour.sometimes(90 * _activity(hour)):
        for connection in hour.log_in(time, intranet, "database", "postgres"):
            connection.send(hour.some(40, 400), b"Q").receive(hour.some(60, 4000), b"T")
    for start in hour.sometimes(0.5 * _activity(hour)):
        server, port = hour.choice(((api, 443), (intranet, 443), (intranet, 80)))
        for time in hour.beats(hour.spread(1, 12), hour.some(40, 300), start):
            hour.fetch(time, jobs, server, port, (hour.randint(300, 320), hour.randint(410, 420)))
    for agent in (hour.servers["telephony"], hour.servers["recorder"]):
        if hour.reaches(hour.start, agent, hour.servers["monitor"], 8086):
            web = WebConnection(hour, hour.start, agent, hour.servers["monitor"], 8086)
            while web.tcp.time < hour.end - 30:
                web.send(hour.randint(500, 900), POST).receive(130, b"HTTP/1.1 204 ").wait(30)
            web.tcp.close()


def _backups(hour: Hour) -> None:
    for number, name in enumerate(("files", "database", "mail", "intranet", "domain")):
        start = hour.start + 600 * number
        for connection in hour.log_in(start, hour.servers["backup"], name, "ssh_key"):
            for _ in range(hour.some(20, 80)):
                hour.transfer(connection.send(52), 3e7, upward=False)


def _phones(hour: Hour) -> None:
    exchange, phones = hour.servers["telephony"], hour.office.phones[3:]
    for phone in phones:
        for time in hour.every(900, phone):
            hour.exchange(time, (phone, 5060, exchange, 5060), 560)
    for start in hour.sometimes(25 * _activity(hour)):
        ends = (hour.choice(phones), hour.port(), exchange, hour.randrange(10000, 20000, 2))
        hour.exchange(start, (ends[0], 5060, exchange, 5060), 980)
        for moment in (*(step / 50 for step in range(25)), *range(1, hour.some(20, 900), 20)):
            hour.exchange(start + 3 + moment, ends, 172)


def _cameras(hour: Hour) -> None:
    """The recorder pulls most streams. A few cameras upload pictures when something moves."""
    recorder, cameras = hour.servers["recorder"], hour.office.cameras
    for camera in cameras[4:]:
        stream = hour.connect(hour.start + hour.random(), recorder, camera, 554)
        while stream.send(160).time < hour.end - 240:
            stream.receive(1448).wait(240)
        stream.close()
    for start in hour.sometimes(3 * _activity(hour)):
        camera = hour.choice(cameras[:4])
        for time in hour.beats(hour.spread(0.2, 1), hour.some(3, 30), start):
            for control in hour.log_in(time, camera, "recorder", "ftp"):
                control.send(6, b"PASV\r\n").receive(50, b"227 Entering Passive Mode")
                data = hour.connect(control.time, camera, recorder, hour.port())
                control.send(28, b"STOR ").receive(22, b"150 Ok to send data.\r\n")
                hour.transfer(data, hour.spread(2e4, 2e5)).close()
                control.wait(0.1).receive(24, b"226 Transfer complete.\r\n")


def _incoming_mail(hour: Hour) -> None:
    mail, providers = hour.servers["mail"], hour.office.providers
    for start in hour.sometimes(25 * _activity(hour)):
        sender, provider = hour.outside(), hour.choice(providers)
        for time in hour.moments(0.5, hour.choice((1, 1, 1, 1, hour.some(2, 40))), start):
            if hour.reaches(time, sender, mail, 25):
                smtp = hour.connect(time, sender, mail, 25).receive(40, b"220 mail ESMTP")
                smtp.send(hour.some(900, 9000), b"EHLO ").receive(14, b"250 2.0.0 Ok\r\n").close()
                name = f"{protocols.word(hour)}.{provider}"
                hour.resolve(time, mail, name, b"v=spf1 include:_spf.example -all")
                hour.resolve(time, mail, f"s1._domainkey.{name}", b"v=DKIM1; p=".ljust(230, b"A"))
                hour.resolve(time, mail, f"_dmarc.{name}", b"v=DMARC1; p=none")


def _stray_probes(hour: Hour) -> None:
    """The mail server can be reached from outside, so it gets a packet each from all over."""
    for time in hour.sometimes(120):
        port = hour.choice((22, 23, 80, 443, 445, 3389, hour.randrange(1, 65536)))
        if hour.state(time, stranger := hour.outside()) == OPEN:
            hour.knock(time, (stranger, hour.port(), hour.servers["mail"], port), FILTERED)


def add_machines(hour: Hour) -> None:
    for add in (_router, _monitoring, _jobs, _phones, _cameras, _incoming_mail, _stray_probes):
        add(hour)
    if hour.of_day == 1:
        _backups(hour)


def add_scans(hour: Hour) -> None:
    """Real port scans, about four a day, all from the office's `scanners`."""
    for start in hour.sometimes(4 / 24):
        scanner, ports = hour.choice(hour.office.scanners), hour.some(50, 1000)
        for time in hour.beats(hour.spread(1, 200), ports, start):
            ends = (scanner, 61000, hour.servers["mail"], hour.randrange(1, 10000))
            if hour.state(time, scanner) == OPEN:
                hour.knock(time, ends, CLOSED)
