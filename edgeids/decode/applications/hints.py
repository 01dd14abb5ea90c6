"""What the first bytes of a TCP payload show: a login, a web request, a rejected password."""

from edgeids.capture.octets import be16, be32, u8
from edgeids.decode.applications.logins import fours
from edgeids.decode.packet import HINT_HTTP_REQUEST, HINT_LOGIN, HINT_REJECTION, HINT_TLS_HANDSHAKE
from edgeids.kernels import Array, inline, routine

PREFIX_BYTES = 20  # all that is read, so that a 128-byte snap length hides none of it


LOGIN_OPENINGS = fours(b"SSH-", b"RFB ")
HTTP_METHODS = fours(b"GET ", b"POST", b"HEAD", b"PUT ")
REJECTIONS = fours(b"530 ", b"535 ", b"535-", b"-ERR", b"-WRO")  # FTP, SMTP, POP3, Redis
HTTP, UNAUTHORISED, IMAP_NO, LOGIN, INCORRECT = fours(b"HTTP", b" 401", b" NO ", b"ogin", b" inc")
TLS_HANDSHAKE, TLS_DATA = 0x1603, 0x1703
MYSQL_ACCESS_DENIED = 0xFF1504
POSTGRES_ERROR, POSTGRES_FATAL = fours(b"E\0\0\0", b"SFAT")


@inline
def _is_rejection(data: Array, at: int, end: int) -> bool:
    opening = be32(data, at)
    if opening in REJECTIONS:
        return True
    if at + 12 > end:
        return False
    if opening == HTTP:
        return be32(data, at + 8) == UNAUTHORISED
    if opening == POSTGRES_ERROR:
        return be32(data, at + 5) == POSTGRES_FATAL
    if u8(data, at + 4) << 16 | be16(data, at + 5) == MYSQL_ACCESS_DENIED:
        return u8(data, at + 2) == 0
    if opening & 0x80808080:  # not text, so neither IMAP nor Telnet
        return False
    for word_at in range(at + 1, end - 7):
        word = be32(data, word_at)
        if word == IMAP_NO or (word == LOGIN and be32(data, word_at + 4) == INCORRECT):
            return True
    return False


@routine
def payload_hints(data: Array, at: int, end: int) -> int:
    end = min(end, at + PREFIX_BYTES)
    if at + 4 > end:
        return 0
    if be16(data, at) in (TLS_HANDSHAKE, TLS_DATA):
        return HINT_TLS_HANDSHAKE if be16(data, at) == TLS_HANDSHAKE else 0
    if be32(data, at) in LOGIN_OPENINGS:
        return HINT_LOGIN
    if be32(data, at) in HTTP_METHODS:
        return HINT_HTTP_REQUEST
    return HINT_REJECTION if _is_rejection(data, at, end) else 0
