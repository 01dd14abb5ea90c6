"""What a decoder can hand on to: another layer, or a named reason to stop."""

ETHERNET, VLAN, MPLS, PPPOE, PPP, CISCO_HDLC, SLL, SLL2, LOOPBACK = range(9)
RADIOTAP, WIFI, PADDED_WIFI, LLC, ERSPAN_2, ERSPAN_3, SHORT_TAG, LONG_TAG, BACKBONE = range(9, 18)
IP, ARP = 18, 19

FIRST_CAUSE = 20
CAUSES = (
    "not_ip",
    "unsupported_link_type",
    "encrypted_wifi",
    "truncated_link_header",
    "too_many_link_headers",
    "truncated_ip_header",
    "bad_ip_header",
    "tunnel_fragment",  # any but the first, which has the headers of the packet within
    # With these the IP header is sound, so the packet still counts in a flow.
    "bad_extension_headers",
    "truncated_transport_header",
    "bad_transport_header",
    "tunnel_too_deep",
)
(
    NOT_IP,
    UNSUPPORTED_LINK_TYPE,
    ENCRYPTED_WIFI,
    TRUNCATED_LINK_HEADER,
    TOO_MANY_LINK_HEADERS,
    TRUNCATED_IP_HEADER,
    BAD_IP_HEADER,
    TUNNEL_FRAGMENT,
    BAD_EXTENSION_HEADERS,
    TRUNCATED_TRANSPORT_HEADER,
    BAD_TRANSPORT_HEADER,
    TUNNEL_TOO_DEEP,
    DONE,
) = range(FIRST_CAUSE, FIRST_CAUSE + len(CAUSES) + 1)
IN_FLOW_CAUSES = CAUSES[BAD_EXTENSION_HEADERS - FIRST_CAUSE :]
