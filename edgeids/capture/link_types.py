"""The link types that can be decoded, by their LINKTYPE_ numbers."""

from collections.abc import Iterable

NULL = 0
ETHERNET = 1
PPP = 9
PPP_HDLC = 50
PPPOE = 51
RAW = 101
CISCO_HDLC = 104
WIFI = 105
LOOP = 108
SLL = 113
RADIOTAP = 127
IPV4 = 228
IPV6 = 229
SLL2 = 276

# Some systems write their own number for raw IP, 12 or 14, in place of 101.
RAW_IP = (RAW, IPV4, IPV6, 12, 14)
SUPPORTED = frozenset(
    (NULL, ETHERNET, PPP, PPP_HDLC, PPPOE, CISCO_HDLC, WIFI, LOOP, SLL, RADIOTAP, SLL2, *RAW_IP)
)


def refusal(numbers: Iterable[int]) -> str:
    return f"link type {', '.join(map(str, sorted(numbers)[:8]))} is not supported"
