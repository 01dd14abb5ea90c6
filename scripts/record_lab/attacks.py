"""The usual test tools against the lab's own servers, bounded in count and time."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from record_lab import servers
from record_lab.clients import CURL, SERVICES
from record_lab.lab import Host, Lab

Label = dict[str, str]

HYDRA_MODULES = {
    **{name: name for name in ("ssh", "ftp", "imap", "pop3", "postgres")},
    "smb1": "smb",
    "smtp": "-s 587 smtp",
    "ldap": "ldap3",
    "basic_auth": "http-get /private/index.html",
    "web_form": "http-post-form '/login:user=^USER^&password=^PASS^:S=302 '",
}
MEDUSA_MODULES = {"ssh": "ssh", "ftp": "ftp", "smb1": "smbnt"}


def _label(kind: str, attackers: Iterable[object], victims: Iterable[object]) -> Label:
    sides = {"attackers": " ".join(map(str, attackers)), "victims": " ".join(map(str, victims))}
    return {"kind": kind, "background": "benign", **sides}


def _guessing_label(attacker: Host, victims: Iterable[object], succeeds: bool) -> Label:
    outcome = "succeeded" if succeeds else "failed"
    return _label("brute_force", [attacker], victims) | {"outcome": outcome}


def _guesses(lab: Lab, count: int, succeeds: bool) -> list[str]:
    guesses = [lab.word(5, 12) for _ in range(count)]
    if succeeds:
        guesses[-lab.randint(1, 5)] = lab.password
    return guesses


def _rightful_user(lab: Lab, name: str, server: Host) -> Callable[[], None]:
    steps = [SERVICES[name].login(lab, server) for _ in range(lab.randint(1, 3))]
    return lab.paced(lab.host(), steps, 15)


def guess_with_tool(tool: str, name: str, succeeds: bool, lab: Lab) -> Label:
    server, attacker = SERVICES[name].start(lab), lab.host()
    is_slow = name in ("ssh", "ftp", "imap", "pop3", "smtp")  # a refusal takes seconds
    count = lab.some(30, 55) if is_slow else lab.some(40, 160)
    Path("guesses").write_text("\n".join(_guesses(lab, count, succeeds)) + "\n")
    user = f"cn={lab.user},{servers.LDAP_SUFFIX}" if name == "ldap" else lab.user
    tasks = lab.choice((2, 4, 8) if is_slow else (1, 2, 4, 16))
    if tool == "hydra":
        command = f"hydra -I -l {user} -P guesses -t {tasks} {server} {HYDRA_MODULES[name]}"
        found, ended = f"password: {lab.password}", "1 of 1 target"
    else:
        command = f"medusa -u {user} -P guesses -t {tasks} -h {server} -M {MEDUSA_MODULES[name]}"
        found, ended = f"Password: {lab.password} [SUCCESS", f"({count - 5} of {count} complete)"

    def guess() -> None:
        output = attacker.run(command, status=None)
        if (found in output) != succeeds or not (succeeds or ended in output):
            raise RuntimeError(f"{command} did not go as labelled: {output[-800:]}")

    lab.record(guess, _rightful_user(lab, name, server))
    return _guessing_label(attacker, [server], succeeds)


def guess_in_a_loop(name: str, succeeds: bool, lab: Lab) -> Label:
    """The service's own client, so that only the outcomes tell it from work."""
    service, attacker = SERVICES[name], lab.host()
    server = service.start(lab)
    guesses = _guesses(lab, lab.some(30, 70), succeeds)
    steps = [service.login(lab, server, wrong=g if g != lab.password else "") for g in guesses]
    lab.record(lab.paced(attacker, steps, lab.spread(10, 60)), _rightful_user(lab, name, server))
    return _guessing_label(attacker, [server], succeeds)


def spray(name: str, lab: Lab) -> Label:
    """One password, on many accounts, dealt over several servers."""
    service, attacker, password = SERVICES[name], lab.host(), lab.word(8, 12)
    server = service.start(lab)
    count = 0 if name == "kerberos" else lab.randint(3, 8)  # a client knows its one KDC
    victims = [str(server), *(lab.alias(server) for _ in range(count))]
    users = [*lab.users, *(lab.word(4, 9) for _ in range(lab.randint(6, 16)))]
    steps = [
        service.login(lab, victims[number % len(victims)], user, password)
        for number, user in enumerate(users)
    ]
    seconds = lab.uniform(20, 50)
    lab.record(*(lab.paced(attacker, steps[start::3], seconds) for start in range(3)))
    return _guessing_label(attacker, victims, succeeds=False)


def sweep(technique: str, lab: Lab) -> Label:
    """Every address exists. One has a server."""
    attacker, victims = lab.host(), [servers.ssh(lab), *lab.hosts(35, 70)]
    ports = ",".join(map(str, lab.sample((22, 23, 445, 3389, 5900), lab.randint(1, 3))))
    options = f"-n -Pn {technique} -p {ports} --max-rate {lab.some(8, 300)}"
    lab.record(partial(attacker.run, f"nmap {options} {' '.join(sorted(map(str, victims)))}"))
    return _label("host_sweep", [attacker], victims)


def port_scan(technique: str, lab: Lab) -> Label:
    attacker, victim = lab.host(), servers.web(lab)
    options = f"-n -Pn {technique} --top-ports {lab.some(60, 500)} --max-rate {lab.some(20, 900)}"
    lab.record(partial(attacker.run, f"nmap {options} {victim}"))
    return _label("port_scan", [attacker], [victim])


def _against_web(lab: Lab, kind: str, attackers: list[Host], command: str) -> Label:
    """It starts once customers are there, whom it may well shut out."""
    server = servers.web(lab)
    visits = (
        f"for n in {{1..12}}; do {CURL} -m 2 {server} || :; sleep {lab.uniform(1, 2):.1f}; done"
    )
    attack = f"sleep {lab.randint(4, 8)}; {command.format(at=server)}"
    customers = [partial(host.run, visits) for host in lab.hosts(1, 3)]
    lab.record(*customers, *(partial(host.run, attack) for host in attackers))
    return _label(kind, attackers, [server])


def http_flood(options: str, most_attackers: int, lab: Lab) -> Label:
    attackers = lab.hosts(most_attackers // 2 + 1, most_attackers)
    size = f"-t 20 -n {lab.randint(900, 1500) // len(attackers)} -c {lab.some(10, 80)}"
    return _against_web(lab, "http_flood", attackers, f"ab -r {size} {options} http://{{at}}/")


def slow_http(mode: str, lab: Lab) -> Label:
    size = f"-c {lab.randint(110, 280)} -r {lab.some(10, 100)} -i {lab.randint(4, 10)} -l 35"
    page = {"-H": "", "-B": "login", "-X": lab.file(400_000, 900_000)}[mode]
    command = f"slowhttptest {mode} {size} -w 64 -y 512 -u http://{{at}}/{page}"
    return _against_web(lab, "slow_http", [lab.host()], command)


_ENDINGS = {False: "", True: "_succeeds"}
RECORDINGS: dict[str, Callable[[Lab], Label]] = {
    **{
        f"{name}_{tool}{ending}": partial(guess_with_tool, tool, name, succeeds)
        for tool, modules in (("hydra", HYDRA_MODULES), ("medusa", MEDUSA_MODULES))
        for name in modules
        for succeeds, ending in _ENDINGS.items()
    },
    **{
        f"{name}_guessing{ending}": partial(guess_in_a_loop, name, succeeds)
        for name in ("smb2", "kerberos", "kerberos_tcp")
        for succeeds, ending in _ENDINGS.items()
    },
    **{f"{name}_spray": partial(spray, name) for name in ("ssh", "smb2", "ldap", "kerberos")},
    "syn_sweep": partial(sweep, "-sS"),
    "connect_sweep": partial(sweep, "-sT"),
    "syn_scan": partial(port_scan, "-sS"),
    "connect_scan": partial(port_scan, "-sT"),
    "http_flood": partial(http_flood, "", 1),
    "http_flood_keep_alive": partial(http_flood, "-k", 1),
    "http_flood_by_several": partial(http_flood, "", 6),
    "slow_headers": partial(slow_http, "-H"),
    "slow_body": partial(slow_http, "-B"),
    "slow_read": partial(slow_http, "-X"),
}
