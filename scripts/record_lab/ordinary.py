"""Ordinary work, at the busy end of what is usual, where it looks most like an attack."""

from collections.abc import Callable
from functools import partial

from record_lab import servers
from record_lab.clients import CURL, SERVICES
from record_lab.lab import Host, Lab


def _each(lab: Lab, hosts: list[Host], count: int, step: Callable[[], str]) -> None:
    """`count` steps in all, over about half a minute."""
    steps = ([step() for _ in range(count // len(hosts))] for _ in hosts)
    lab.record(*(lab.paced(h, s, lab.uniform(20, 40)) for h, s in zip(hosts, steps, strict=True)))


def logins(name: str, lab: Lab) -> None:
    """A program logs in again and again, while a person mistypes and then gets it right."""
    service = SERVICES[name]
    server = service.start(lab)
    often = [service.login(lab, server) for _ in range(lab.randint(18, 32))]
    typos = [service.login(lab, server, wrong=lab.word(7, 12)) for _ in range(lab.randint(1, 3))]
    person = lab.paced(lab.host(), [*typos, service.login(lab, server)], 20)
    lab.record(lab.paced(lab.host(), often, lab.uniform(15, 45)), person)


def stale_password(name: str, lab: Lab) -> None:
    """A device that was not told of a new password, beside one that was."""
    service, old = SERVICES[name], lab.word(8, 12)
    server = service.start(lab)
    stale = [service.login(lab, server, wrong=old) for _ in range(lab.randint(3, 5))]
    fresh = [service.login(lab, server) for _ in range(4)]
    lab.record(lab.paced(lab.host(), stale, 90), lab.paced(lab.host(), fresh, 80))


def ssh_key_jobs(lab: Lab) -> None:
    server, command = servers.ssh(lab), lab.choice(("true", "id", "date"))
    _each(lab, [lab.host()], lab.randint(22, 36), lambda: f"ssh {server} {command}")


def ssh_on_many_servers(lab: Lab) -> None:
    server = servers.ssh(lab)
    fleet = iter([lab.alias(server) for _ in range(24)])
    _each(lab, [lab.host()], 24, lambda: f"ssh {next(fleet)} seq {lab.some(1, 300)}")


def scp_copies(lab: Lab) -> None:
    server = servers.ssh(lab)
    _each(lab, [lab.host()], 16, lambda: f"scp {lab.file(100, 20000)} {server}:")


def ssh_health_check(lab: Lab) -> None:
    server = servers.ssh(lab)
    _each(lab, lab.hosts(1, 2), lab.randint(30, 60), lambda: f"read -r </dev/tcp/{server}/22")


def api_calls(scheme: str, lab: Lab) -> None:
    """A new connection for each call."""
    server, count = servers.web(lab), lab.randint(150, 220)
    rate = f"--rate {lab.randint(5, 12)}/s -H 'Connection: close'"
    lab.record(partial(lab.host().run, f"{CURL} {rate} '{scheme}://{server}/api?[1-{count}]'"))


def api_keep_alive(scheme: str, lab: Lab) -> None:
    server, rate = servers.web(lab), lab.randint(15, 45)
    command = f"{CURL} --rate {rate}/s '{scheme}://{server}/api?[1-{rate * 10}]'"
    lab.record(partial(lab.host().run, command))


def agents_report(lab: Lab) -> None:
    server, rate = servers.web(lab), lab.randint(2, 6)
    post = f"{CURL} --rate {rate}/s '{server}/report?[1-{rate * 20}]' --data-binary"
    lab.record(*(partial(h.run, f"{post} @{lab.file(80, 900)}") for h in lab.hosts(5, 10)))


def http_checks(lab: Lab) -> None:
    server = servers.web(lab)
    _each(lab, lab.hosts(2, 3), lab.randint(50, 90), lambda: f"{CURL} -I {server}")


def mail_text_lookups(lab: Lab) -> None:
    """SPF, DKIM and DMARC, of senders that mostly have one provider."""
    provider, texts = f"{lab.word(5, 12)}.example", {}
    for _ in range(lab.randint(40, 70)):
        sender = lab.choice((f"{lab.word(4, 14)}.{provider}",) * 3 + (f"{lab.word(4, 14)}.test",))
        selector = lab.choice(("selector1", "s2048", lab.word(3, 8), lab.randbytes(8).hex()))
        texts[sender] = f"v=spf1 include:_spf.{provider} -all"
        texts[f"{selector}._domainkey.{sender}"] = f"v=DKIM1; p={lab.word(1, 1) * 216}"
        texts[f"_dmarc.{sender}"] = "v=DMARC1; p=reject"
    server, names = servers.resolver(lab, texts), iter(texts)
    messages = (f"{spf} TXT {next(names)} TXT {next(names)} TXT" for spf in names)
    _each(lab, [lab.host()], len(texts) // 3, lambda: f"dig @{server} {next(messages)}")


def pings_of_one_host(lab: Lab) -> None:
    command = f"ping -nq -c 20 -s {lab.choice((32, 56))} {lab.host()}"
    lab.record(*(lab.paced(host, [command], 1) for host in lab.hosts(25, 45)))


def pings_of_every_host(lab: Lab) -> None:
    watched = " ".join(map(str, lab.hosts(25, 45)))
    _each(lab, [lab.host()], 6, lambda: f"fping {watched}")


def snmp_polls(lab: Lab) -> None:
    server = servers.snmp(lab)
    walk = f"snmpwalk -v2c -c {lab.password} {server} .1.3.6.1.2.1.{lab.choice((5, 11))}"
    _each(lab, [lab.host()], lab.randint(8, 16), lambda: walk)


def statsd_counters(lab: Lab) -> None:
    server, pause = servers.statsd(lab), lab.uniform(0.03, 0.08)
    send = f"""exec 3>/dev/udp/{server}/8125 4<> <(:)
        for n in {{1..400}}; do
            echo {lab.word(8, 30)}:$n'|c' >&3
            read -t {pause:.3f} -u4 || :  # a pause that starts no process
        done"""
    lab.record(*(partial(host.run, send) for host in lab.hosts(3, 6)))


def rsync_backups(lab: Lab) -> None:
    server = servers.rsync(lab)
    _each(lab, lab.hosts(1, 3), 18, lambda: f"rsync {lab.file(2000, 900_000)} {server}::backup")


RECORDINGS: dict[str, Callable[[Lab], None]] = {
    **{f"{name}_stale": partial(stale_password, name) for name in ("smb2", "imap", "kerberos")},
    **{f"{name}_logins": partial(logins, name) for name in SERVICES},
    **{
        f"{scheme}_{work.__name__}": partial(work, scheme)
        for work in (api_calls, api_keep_alive)
        for scheme in ("http", "https")
    },
    **{
        work.__name__: work
        for work in (
            *(ssh_key_jobs, ssh_on_many_servers, scp_copies, ssh_health_check, agents_report),
            *(http_checks, mail_text_lookups, pings_of_one_host, pings_of_every_host, snmp_polls),
            *(statsd_counters, rsync_backups),
        )
    },
}
