"""Logins over HTTP: by a challenge, or by a form."""

from edgeids.capture.octets import be32, u8
from edgeids.decode.applications.logins import (
    ACCEPTED,
    NOTHING,
    REFUSED,
    TEXT_BYTES,
    fives,
    fours,
    has_word,
)
from edgeids.kernels import Array, inline, routine

NO_REQUEST, FORM, LOGIN_PAGE, OTHER_PAGE, ANONYMOUS = range(5)
SERVED = 3  # a further verdict: the client got a page that is not about logging in
POST, HTTP = fours(b"POST", b"HTTP")
LOGIN_WORDS = fives(b"login", b"logon", b"ignin", b"gn_in", b"gn-in", b"j_sec")
LOCATION, AUTHORIZATION = fives(b"\nloca"), fives(b"\nauth")
UNAUTHORISED, FORM_AGAIN = 401, (200, 400, 403, 422, 429)
PATH_BYTES = 48  # which a 128-byte snap length keeps
NEWLINE, _ENDS_PATH = ord("\n"), tuple(b" ?")


@routine
def read_request(data: Array, at: int, end: int, length: int) -> tuple[int, int]:
    """What a request asks for, and a short hash of its path."""
    path, stop, limit = 0, at + 4, min(end, at + PATH_BYTES)
    while stop < limit and (stop == at + 4 or u8(data, stop) not in _ENDS_PATH):
        path, stop = (path * 31 + u8(data, stop)) & 0x7FFF, stop + 1
    if not has_word(data, at, stop, LOGIN_WORDS):
        # A request with no password in it, such as a health check's, is no login.
        is_whole = end - at == length <= TEXT_BYTES
        is_anonymous = is_whole and not has_word(data, stop, end, AUTHORIZATION)
        return (ANONYMOUS if is_anonymous else OTHER_PAGE), path
    return (FORM if be32(data, at) == POST else LOGIN_PAGE), path


@inline
def _leads_back(data: Array, at: int, end: int) -> bool:
    """Whether a redirection, as far as it was captured, is to a login page."""
    for line in range(at, min(end, at + 2 * TEXT_BYTES)):
        if u8(data, line) == NEWLINE and has_word(data, line, min(end, line + 5), LOCATION):
            stop = line + 1
            while stop < end and u8(data, stop) != NEWLINE:
                stop += 1
            return has_word(data, line, stop, LOGIN_WORDS)
    return False


@routine
def web_reply(data: Array, at: int, end: int, request: int) -> int:
    """A wrong password gets the form again, and the right one is sent on."""
    if at + 12 > end or be32(data, at) != HTTP:
        return NOTHING
    status = (
        100 * (u8(data, at + 9) & 15) + 10 * (u8(data, at + 10) & 15) + (u8(data, at + 11) & 15)
    )
    if status == UNAUTHORISED:
        return NOTHING if request == ANONYMOUS else REFUSED
    if request == FORM and status in FORM_AGAIN:
        return REFUSED
    if request == FORM and status in (302, 303):
        return REFUSED if _leads_back(data, at, end) else ACCEPTED
    return SERVED if request in (OTHER_PAGE, ANONYMOUS) and 200 <= status < 400 else NOTHING
