"""Following the logins on one connection: by replies in clear, or else by sizes and turns."""

from edgeids.capture.octets import be16, be32, u8
from edgeids.decode.applications import logins, web_logins
from edgeids.decode.applications.logins import ACCEPTED, KERBEROS_PORT, NOTHING, REFUSED, fours
from edgeids.decode.packet import ACK, HINT_HTTP_REQUEST, HINT_TLS_HANDSHAKE, TCP
from edgeids.flows.services import is_service_port
from edgeids.kernels import Array, Record, inline, record, routine

UNKNOWN, OVER, CLEAR, SMB, WEB, TELNET, VNC, SSH, RDP = range(9)  # how a connection is read
SSH_BANNER, VNC_BANNER, TPKT, TELNET_COMMAND = *fours(b"SSH-", b"RFB "), 0x0300, 0xFF
SSH_PORT, RDP_PORT, TELNET_PORTS = 22, 3389, (23, 2323)
RDP_CONNECT, VNC_RESPONSE_BYTES = 0xE0, 16
PATIENCE = 24  # packets with no sign of a login, after which a connection is no longer read
SESSION_BYTES = 12_000  # from a server: more than a handshake and a few refusals take
KEY_EXCHANGE_BYTES = 400  # the least that an SSH server sends before it encrypts
SHORTEST_SEALED, LONGEST_YARDSTICK = 28, 112
MOST_PENDING = 10  # more refusals than the keys that a client offers before the right one
VARIED_REPLIES = 3
SLOW_REFUSAL = 1.0  # seconds: servers delay their answer to a wrong password, but not to a key
FORGIVEN = 2  # refusals for each success: NTLM over HTTP begins with that many

LOGIN = record(
    refused="i4",  # since the connection began
    yardstick="u2",  # SSH: the size of the server's first encrypted reply. HTTP: the path's hash
    last_size="u2",
    refusal_sizes=("u2", (2,)),
    # Since the flow was last observed:
    new_refused="u2",
    balance="i2",  # those, less what successes make up for
    new_verdict="u1",  # ACCEPTED, or else SERVED, if there was one
    dialect="u1",
    asked="u1",  # a login awaits its reply
    unread="u1",  # packets since the last sign of a login. SSH: replies of further sizes
    pending="u1",  # encrypted replies that are refusals, unless a session follows
    has_verdict="?",
    is_estimated="?",
    is_settled="?",
)


@inline
def _note(login: Record, verdict: int) -> None:
    if verdict == NOTHING:
        return
    login.asked, login.unread, login.has_verdict = 0, 0, True
    if verdict == REFUSED:
        login.refused += 1
        login.new_refused = min(login.new_refused + 1, 0xFFFF)
        login.balance = min(login.balance + 1, 0x7FFF)
    else:
        login.balance = max(login.balance - FORGIVEN, -2 * FORGIVEN)
        login.new_verdict = ACCEPTED if login.new_verdict == ACCEPTED else verdict


@inline
def _conclude(login: Record, verdict: int) -> None:
    _note(login, verdict)
    if verdict == ACCEPTED:
        login.dialect, login.pending = OVER, 0


@inline
def _refuse_pending(login: Record) -> None:
    # Most SSH clients first ask which methods there are, and are told in a refusal.
    login.pending -= login.dialect == SSH and login.pending > 1 and not login.refused
    for _ in range(login.pending):
        _note(login, REFUSED)
        login.is_estimated = True
    login.pending = 0


@inline
def _dialect(flow: Record, packet: Record, data: Array, at: int, end: int) -> int:
    opening = be32(data, at) if at + 4 <= end else 0
    if packet.hints & HINT_HTTP_REQUEST or opening == web_logins.HTTP:
        return WEB
    if logins.is_smb(data, at, end):
        return SMB
    if flow.fwd.bytes + flow.bwd.bytes > packet.payload_length:
        return UNKNOWN
    if opening == SSH_BANNER or (flow.dst.port == SSH_PORT and at == end):
        return SSH
    if opening == VNC_BANNER:
        return VNC
    if at + 6 <= end and be16(data, at) == TPKT and u8(data, at + 5) == RDP_CONNECT:
        return RDP
    if packet.hints & HINT_TLS_HANDSHAKE:
        return RDP if flow.dst.port == RDP_PORT else OVER
    is_telnet = opening >> 24 == TELNET_COMMAND and opening >> 16 & 0xFF >= 0xFB
    return TELNET if is_telnet or flow.dst.port in TELNET_PORTS else UNKNOWN


@inline
def _follow_ssh(login: Record, size: int, server_bytes: int, wait: float) -> None:
    """The server's first encrypted reply is a yardstick, and only "success" is shorter.

    Refusals repeat one or two sizes, where a session's replies vary.
    """
    sizes = login.refusal_sizes
    if login.yardstick == 0:
        is_sealed = server_bytes - size >= KEY_EXCHANGE_BYTES and login.asked
        if is_sealed and SHORTEST_SEALED <= size <= LONGEST_YARDSTICK:
            login.yardstick = size
        elif server_bytes > SESSION_BYTES:
            _conclude(login, ACCEPTED)
    elif size < login.yardstick:
        _conclude(login, ACCEPTED)
    elif size in (sizes[0], sizes[1]) or (sizes[1] == 0 and size <= 2 * LONGEST_YARDSTICK):
        if size != sizes[0]:
            sizes[1 if sizes[0] else 0] = size
        login.pending += login.asked and size in (sizes[0], login.last_size)
        login.last_size = size
        if login.pending > MOST_PENDING or wait > SLOW_REFUSAL:
            _refuse_pending(login)
    else:
        login.unread += 1
        _conclude(login, ACCEPTED if login.unread >= VARIED_REPLIES else NOTHING)
    login.asked = 0


@inline
def _follow_smb(login: Record, data: Array, at: int, end: int) -> None:
    while logins.is_smb(data, at, end):
        _note(login, logins.smb_reply(data, at, end))
        at += 4 + be32(data, at)


@inline
def _follow_clear(login: Record, data: Array, at: int, end: int, size: int) -> None:
    verdict = logins.plain_reply(data, at, end, size)
    if verdict == NOTHING and login.asked:
        verdict = logins.command_reply(data, at, end)
    if verdict != NOTHING:
        login.dialect = CLEAR
    # LDAP may bind again on the same connection. The others go on to data, which is not read.
    if verdict == ACCEPTED and u8(data, at) != 0x30:
        login.dialect = OVER
    _note(login, verdict)


@inline
def _hear_client(login: Record, packet: Record, data: Array, at: int, end: int) -> None:
    if login.dialect == WEB:
        if packet.hints & HINT_HTTP_REQUEST:
            login.asked, login.yardstick = web_logins.read_request(
                data, at, end, packet.payload_length
            )
    elif login.dialect == SSH:
        login.asked = 1
    elif login.dialect == RDP:
        is_sealed = at < end and u8(data, at) == 0x17
        login.pending = is_sealed or login.pending
    elif login.dialect == VNC:
        login.asked = packet.payload_length == VNC_RESPONSE_BYTES
    elif login.dialect in (UNKNOWN, CLEAR):
        login.asked = login.asked or logins.is_login_command(data, at, end)


@inline
def _hear_server(flow: Record, size: int, data: Array, at: int, end: int) -> None:
    login = flow.login
    if login.dialect == WEB:
        _note(login, web_logins.web_reply(data, at, end, login.asked + 0))
    elif login.dialect == SMB:
        _follow_smb(login, data, at, end)
    elif login.dialect == SSH:
        _follow_ssh(login, size, flow.bwd.bytes, flow.answer_wait)
    elif login.dialect == RDP:
        _conclude(login, ACCEPTED if flow.bwd.bytes > SESSION_BYTES else NOTHING)
    elif login.dialect == VNC:
        if login.asked and at + 4 <= end and be32(data, at) <= 2:
            _conclude(login, REFUSED if be32(data, at) else ACCEPTED)
    elif login.dialect == TELNET:
        _conclude(login, logins.telnet_reply(data, at, end) if login.asked else NOTHING)
        login.asked = login.asked or logins.has_word(data, at, end, logins.PASSWORD_PROMPT)
    else:
        _follow_clear(login, data, at, end, size)


@inline
def _began_at_server(flow: Record) -> bool:
    """For a connection whose start was not seen. Encrypted logins cannot be followed from there."""
    is_from_service = is_service_port(flow.src.port) and not is_service_port(flow.dst.port)
    return flow.first_flags & ACK != 0 and is_from_service and flow.login.dialect < SSH


@inline
def may_log_in(flow: Record, packet: Record) -> bool:
    if packet.protocol == TCP:
        return packet.payload_length > 0 and flow.login.dialect != OVER and not flow.was_resent
    return packet.src.port == KERBEROS_PORT


@routine
def follow_login(flow: Record, packet: Record, forward: bool, data: Array, header: int) -> None:
    """Read a packet that was just added to its flow. `header` is where its transport header is."""
    login, at, end = flow.login, header + packet.header_length, header + packet.captured
    end = max(at, min(end, at + packet.payload_length))
    if login.dialect == UNKNOWN:
        login.dialect = _dialect(flow, packet, data, at, end) if packet.protocol == TCP else UNKNOWN
    if login.dialect == UNKNOWN and packet.src.port == KERBEROS_PORT:
        has_length = packet.protocol == TCP and at < end and u8(data, at) == 0
        _note(login, logins.kerberos_reply(data, at + 4 * has_length, end))
    elif login.dialect == OVER:
        return
    elif forward != _began_at_server(flow):
        _hear_client(login, packet, data, at, end)
    else:
        _hear_server(flow, packet.payload_length + 0, data, at, end)
    if login.dialect in (UNKNOWN, CLEAR):
        login.unread += 1
        login.dialect = OVER if login.unread > PATIENCE else login.dialect


@inline
def settle_login(flow: Record, is_login_service: bool) -> bool:
    """Count the refusals of a connection that has ended. True if it is unclear how it went."""
    login = flow.login
    if login.is_settled:
        return False
    login.is_settled = True
    if flow.bwd.bytes:
        _refuse_pending(login)
    is_followed = login.dialect == OVER or (login.dialect == SSH and flow.bwd.bytes > 0)
    has_talked = flow.fwd.packets >= 5 and flow.fwd.bytes > 0
    is_brief = flow.fwd.bytes + flow.bwd.bytes < SESSION_BYTES
    return is_login_service and has_talked and is_brief and not (is_followed or login.has_verdict)
