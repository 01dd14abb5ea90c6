"""What a computer does while its owner is in."""

from edgeids.scenarios import logins
from edgeids.scenarios.office.hour import Hour
from edgeids.scenarios.packets import Host
from edgeids.scenarios.protocols import TLS_DATA, WebConnection
from edgeids.scenarios.site import FILTERED

Span = tuple[float, float]
TREE_CONNECT, READ = 3, 8


def _sign_in(hour: Hour, time: float, computer: Host) -> None:
    """Now and then the password is mistyped first."""
    for is_right in (*[False] * hour.choices((0, 1, 2, 4), (90, 7, 2, 1))[0], True):
        for connection in hour.log_in(time, computer, "domain", "kerberos", is_right):
            for _ in range(hour.randint(1, 3)):
                ticket = (logins.kerberos_message(12, 1400), logins.kerberos_message(13, 1380))
                logins.play(connection, ticket)
        time += hour.uniform(4, 12)


def _open_files(
    hour: Hour, time: float, computer: Host, server: str, is_right: bool = True
) -> None:
    for connection in hour.log_in(time, computer, server, "smb2", is_right):
        steps = [
            (TREE_CONNECT, 84),
            *((READ, hour.some(200, 4000)) for _ in range(hour.some(1, 5))),
        ]
        for command, size in steps:
            asked = logins.smb2_message(False, command, 117)
            logins.play(connection, (asked, logins.smb2_message(True, command, size)))
            connection.wait(hour.spread(0.01, 10))


def _read_mail(hour: Hour, time: float, computer: Host, is_right: bool = True) -> None:
    for connection in hour.log_in(time, computer, "mail", "imap", is_right):
        connection.send(30, b"a2 UID FETCH ").receive(hour.some(60, 4000), b"* 1 FETCH ")


def _arrive(hour: Hour, time: float, computer: Host) -> None:
    office = hour.office
    hour.lease(time, computer, is_renewal=False)
    for neighbour in (office.router, *(hour.servers[n] for n in ("resolver", "domain", "files"))):
        hour.traffic.look_up(time + 1, computer, neighbour, answered=True)
    for name, answer in (("wpad", None), ("domain", hour.servers["domain"])):
        hour.resolve(time + 2, computer, f"{name}.{office.domain}", answer)
    _sign_in(hour, time + 5, computer)
    for connection in hour.log_in(time + 50, computer, "domain", "ldap"):
        connection.send(350).receive(hour.some(400, 4000))
    for server in ("domain", "files"):
        _open_files(hour, time + 52, computer, server)


def _browse(hour: Hour, computer: Host, span: Span) -> None:
    web = hour.office.web
    for start in hour.sometimes(2 * hour.bustle, span):
        for time in hour.moments(15, hour.some(1, 12), start):
            rank = int(len(web) * hour.random() ** 3)
            name, server = web[rank]
            if hour.chance(0.6) and not hour.resolve(time, computer, name, server):
                continue
            if rank % 50 == 49:
                hour.fail(time + 0.02, computer, server, 443, FILTERED)
            elif rank % 4 == 3:
                hour.exchange(time + 0.02, (computer, hour.port(), server, 443), 1200)
            else:
                sizes = (hour.some(200, 1400), hour.some(200, 4000))
                hour.fetch(time + 0.02, computer, server, 443 if rank % 9 else 80, sizes)


def _stay_connected(hour: Hour, computer: Host, span: Span, name: str, server: Host) -> None:
    """An idle connection. Once it is lost, the program tries again with growing pauses."""
    time, pause = span[0] + hour.uniform(0, 300), 2.0
    needed = (server.mac, hour.servers["resolver"].mac)
    losses = [outage.start for outage in hour.outages if outage.host.mac in needed]
    while time < span[1]:
        if hour.resolve(time, computer, name, server) and hour.reaches(time, computer, server, 443):
            until = min([span[1], *(loss for loss in losses if loss > time)])
            connection = WebConnection(hour, time + 0.02, computer, server, 443).tcp
            while connection.time < until - 600:
                connection.wait(600).send(60, TLS_DATA).receive(60, TLS_DATA)
            connection.wait(max(0, until - connection.time)).reset()
            time, pause = connection.time + hour.uniform(0, 5), 2.0
        else:
            time, pause = time + pause * hour.uniform(0.7, 1.3), min(2 * pause, 60)


def _sync_folder(hour: Hour, time: float, computer: Host) -> None:
    server, rate = hour.office.cloud["sync"], hour.spread(2, 15)
    for _ in range(hour.randint(2, 8)):
        if hour.reaches(time, computer, server, 443):
            web = WebConnection(hour, time, computer, server, 443)
            for _ in range(hour.some(20, 200)):
                web.request(hour.some(600, 2800), 310).wait(hour.expovariate(rate))
            web.tcp.close()


def _video_call(hour: Hour, time: float, computer: Host) -> None:
    """Its first second is at the full rate, and the rest thinned."""
    ends = (computer, hour.port(), hour.office.cloud["video"], 3478)
    for moment in (*(step / 50 for step in range(50)), *range(1, hour.some(300, 2400), 20)):
        hour.exchange(time + moment, ends, hour.randint(200, 1200))


def _work(hour: Hour, computer: Host, span: Span) -> None:
    office, bustle, intranet = hour.office, hour.bustle, hour.servers["intranet"]
    _browse(hour, computer, span)
    _stay_connected(hour, computer, span, f"push.{office.providers[0]}", office.cloud["push"])
    _stay_connected(hour, computer, span, f"chat.{office.domain}", intranet)
    for time in hour.sometimes(0.3 * bustle, span):
        _sign_in(hour, time, computer)
    for time in hour.sometimes(0.6 * bustle, span):
        _open_files(hour, time, computer, "files")
    for time in hour.sometimes(2 * bustle, span):
        _read_mail(hour, time, computer)
    for time in hour.sometimes(0.4 * bustle, span):
        for connection in hour.log_in(time, computer, "mail", "smtp"):
            connection.send(hour.some(900, 9000), b"MAIL FROM:").receive(14, b"250 2.0.0 Ok\r\n")
    for time in hour.sometimes(0.3 * bustle, span):
        if hour.reaches(time, computer, intranet, 80):
            outcomes = [False] * hour.chance(0.1) + [True]
            logins.log_in(hour, time, computer, intranet, "web_form", outcomes).close()
    for time in hour.sometimes(0.15 * bustle, span):
        printer = hour.choice(office.printers)
        hour.exchange(time, (computer, hour.port(), printer, 161), 78)
        hour.transfer(
            hour.connect(time + 1, computer, printer, 9100), hour.spread(2e4, 5e6)
        ).close()
    for time in hour.sometimes(0.008 * bustle, span):
        _sync_folder(hour, time, computer)
    for time in hour.sometimes(0.08, span):
        _video_call(hour, time, computer)


def _retry_stale_passwords(hour: Hour) -> None:
    mapped_drive, mail_program = hour.office.stale[hour.day]
    for time in hour.every(900, mapped_drive):
        if hour.is_in(mapped_drive, time):
            _open_files(hour, time, mapped_drive, "files", is_right=False)
    for time in hour.every(600, mail_program):
        if hour.is_in(mail_program, time):
            _read_mail(hour, time, mail_program, is_right=False)


def _reconnect_drives(hour: Hour) -> None:
    """While the file server is away everyone knocks, and then all log in at once."""
    files = hour.servers["files"]
    for host, start, _ in hour.outages:
        for computer in hour.office.computers:
            if host == files and start >= hour.start and hour.is_in(computer, start):
                time = start + hour.uniform(0, 20)
                while not hour.reaches(time, computer, files, 445):
                    time += hour.uniform(10, 30)
                _open_files(hour, time, computer, "files")


def add_people(hour: Hour) -> None:
    for computer in hour.office.computers:
        arrival, departure = hour.office.stays.get((hour.day, computer), (-1, -1))
        if hour.start <= arrival < hour.end:
            _arrive(hour, arrival, computer)
        if arrival < hour.end and departure > hour.start:
            _work(hour, computer, (max(arrival + 60, hour.start), min(departure, hour.end)))
    _retry_stale_passwords(hour)
    _reconnect_drives(hour)
