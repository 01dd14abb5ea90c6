"""The outward shape of web, login and DNS traffic, shared by attacks and ordinary use."""

import string

from edgeids.scenarios.packets import Host
from edgeids.scenarios.site import Connection, Site

GET, POST = b"GET /index", b"POST /api/"
OK, UNAUTHORISED = b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 401 Unauthorized"
TLS_HANDSHAKE, TLS_DATA = b"\x16\x03\x03\x00", b"\x17\x03\x03\x00"
SSH_BANNER = b"SSH-2.0-OpenSSH_9.2\r\n"
TLS_PORTS = (443, 8443)
HEX, BASE32 = "0123456789abcdef", "abcdefghijklmnopqrstuvwxyz234567"
BASE64 = string.ascii_letters + string.digits + "-_"
HOST_WORDS = ("www", "api", "cdn", "static", "mail", "login", "img", "app", "edge", "assets")
SUFFIXES = ("com", "com", "com", "net", "org", "io", "de", "co.uk")


def web_port(site: Site) -> int:
    return site.choice((80, 80, 443, 443, 8080, 8443, site.randrange(1024, 20000)))


class WebConnection:
    """HTTP, inside TLS on the ports where that is usual."""

    def __init__(self, site: Site, time: float, client: Host, server: Host, port: int) -> None:
        self.tcp = site.connect(time, client, server, port)
        self._is_secure = port in TLS_PORTS
        if self._is_secure:
            self.tcp.send(517, TLS_HANDSHAKE).receive(2500 + server.address[-1] * 8, TLS_HANDSHAKE)

    def send(self, size: float, head: bytes = GET) -> Connection:
        return self.tcp.send(size, TLS_DATA if self._is_secure else head)

    def request(
        self, asked: float, answer: float, status: bytes = OK, delay: float = 0
    ) -> Connection:
        return self.send(asked).wait(delay).receive(answer, TLS_DATA if self._is_secure else status)


def start_ssh(site: Site, time: float, client: Host, server: Host, port: int) -> Connection:
    """Up to the first password. Sizes depend on the two programs, so on the two hosts."""
    offer, keys = 400 + client.address[-1] * 15, 300 + server.address[-1] * 14
    connection = site.connect(time, client, server, port).receive(21, SSH_BANNER)
    connection.send(21, SSH_BANNER).receive(1000).send(offer).receive(keys)
    return connection.send(68).receive(52)


def word(site: Site) -> str:
    syllables = (
        site.choice("bcdfghklmnprstvw") + site.choice("aeiou") for _ in range(site.randint(2, 5))
    )
    return "".join(syllables) + site.choice(("", "", "n", "s", "rt", "x"))


def domain(site: Site) -> str:
    return f"{word(site)}.{site.choice(SUFFIXES)}"


def token(site: Site, length: int, alphabet: str = HEX) -> str:
    return "".join(site.choices(alphabet, k=length))


def host_name(site: Site, providers: list[str]) -> str:
    """A name as browsers ask for them, machine-made ones of content networks included."""
    dice, provider = site.random(), site.choice(providers[3:])
    if dice < 0.03:
        return f"{token(site, 14, BASE32)}.{providers[0]}"
    if dice < 0.06:
        return f"rr{site.randint(1, 8)}---sn-{token(site, 8, BASE32)}.{providers[1]}"
    if dice < 0.07:
        return f"{token(site, 32)}.{word(site)}.{providers[2]}"
    if dice < 0.10:
        return f"{word(site)}-prod-{word(site)}-{site.getrandbits(30)}.eu-west-1.elb.{provider}"
    if dice < 0.30:
        return f"{word(site)}.{provider}"
    return f"{site.choice(HOST_WORDS)}.{domain(site)}"
