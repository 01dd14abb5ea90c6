"""Requests that take control of a machine: Windows remote administration, and Modbus writes."""

import uuid

from edgeids.capture.octets import be16, be32, be64, u8
from edgeids.kernels import Array, inline, routine

MODBUS_PORT, SMB_PORTS = 502, (139, 445)
# Coils, registers and files are written; diagnostics can restart a controller or silence it.
MODBUS_WRITES = (5, 6, 8, 15, 16, 21, 22, 23)
LONGEST_OPENING = 256  # of a request for a pipe; the data of files comes in longer packets
RPC_BIND, INTERFACE_AT = 0x05000B, 32
INTERFACES = tuple(
    int.from_bytes(uuid.UUID(text).bytes_le[:8], signed=True)
    for text in (
        "367abb81-9844-35f1-ad32-98f038001003",  # the service manager
        "86d35949-83c9-4044-b424-db363231fd0c",  # the task scheduler
        "000001a0-0000-0000-c000-000000000046",  # DCOM's activator, with which WMI begins
    )
)
SERVICE_PIPE, TASK_PIPE = int.from_bytes(b"svcctl"), int.from_bytes(b"atsvc")


@routine
def _names_admin_pipe(data: Array, at: int, end: int) -> bool:
    """In either case, in ASCII or UTF-16."""
    letters = 0
    for index in range(at, end):
        if u8(data, index):
            letters = (letters << 8 | u8(data, index) | 0x20) & (1 << 48) - 1
            if letters == SERVICE_PIPE or letters & (1 << 40) - 1 == TASK_PIPE:
                return True
    return False


@inline
def takes_control(port: int, size: int, data: Array, at: int, end: int) -> bool:
    """Whether a client's TCP payload of `size` bytes is such a request."""
    if at + 8 > end:
        return False
    if port == MODBUS_PORT:
        return be16(data, at + 2) == 0 and u8(data, at + 7) in MODBUS_WRITES
    if port in SMB_PORTS:
        return size <= LONGEST_OPENING and _names_admin_pipe(data, at, end)
    is_bind = be32(data, at) >> 8 == RPC_BIND and at + INTERFACE_AT + 8 <= end
    return is_bind and be64(data, at + INTERFACE_AT) in INTERFACES
