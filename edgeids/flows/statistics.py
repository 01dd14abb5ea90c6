"""The CICFlowMeter statistics of one row: a connection, or 120 seconds of a longer one."""

from edgeids.decode.packet import ACK, CWR, ECE, FIN, PSH, RST, SYN, TCP, URG
from edgeids.kernels import Record, inline, record
from edgeids.units import SECOND

ROW_SPAN = 120 * SECOND  # times within a row are counted from its start, and so fit 32 bits
IDLE_GAP = 5 * SECOND
BURST_GAP = SECOND  # a longer gap ends a subflow, and a bulk transfer
BULK_PACKETS = 4

MOMENTS = record(total="i8", squares="i8", count="i4", least="i4", most="i4")
BULK = record(bytes="i8", count="i4", packets="i4", duration="i4")
RUN = record(bytes="i8", packets="i4", start="i4", last="i4", forward="?")
SIDE = record(
    lengths=MOMENTS,
    gaps=MOMENTS,
    bulk=BULK,
    ip_bytes="i8",
    header_bytes="i8",
    last="i4",
    data_packets="i4",
    psh="i4",
    urg="i4",
    rst="i4",
    initial_window="u2",
    least_header="u2",
)
ROW = record(
    serial="i8",  # of the flow that it belongs to
    start="i8",
    clock_offset="i8",
    fwd=SIDE,
    bwd=SIDE,
    gaps=MOMENTS,
    active=MOMENTS,
    idle=MOMENTS,
    run=RUN,
    last="i4",
    active_since="i4",
    pauses="i4",
    fin="i4",
    syn="i4",
    ack="i4",
    ece="i4",
    cwr="i4",
)


@inline
def add_value(moments: Record, value: int) -> None:
    moments.least = value if moments.count == 0 else min(moments.least, value)
    moments.most = max(moments.most, value)
    moments.count += 1
    moments.total += value
    moments.squares += value * value


@inline
def _add_gap(row: Record, now: int) -> None:
    gap = now - row.last
    add_value(row.gaps, gap)
    row.pauses += gap > BURST_GAP
    if gap > IDLE_GAP:
        if row.last > row.active_since:
            add_value(row.active, row.last - row.active_since)
        add_value(row.idle, gap)
        row.active_since = now


@inline
def _add_to_run(run: Record, bulk: Record, forward: bool, length: int, now: int) -> None:
    """A bulk transfer is a run of data packets one way, with no pause and no data coming back."""
    if run.packets == 0 or run.forward != forward or now - run.last > BURST_GAP:
        run.forward, run.packets, run.bytes, run.start = forward, 0, 0, now
    run.packets += 1
    run.bytes += length
    if run.packets == BULK_PACKETS:
        bulk.count += 1
        bulk.packets += run.packets
        bulk.bytes += run.bytes
        bulk.duration += now - run.start
    elif run.packets > BULK_PACKETS:
        bulk.packets += 1
        bulk.bytes += length
        bulk.duration += now - run.last
    run.last = now


@inline
def _add_flags(row: Record, side: Record, flags: int) -> None:
    row.fin += flags & FIN != 0
    row.syn += flags & SYN != 0
    row.ack += flags & ACK != 0
    row.ece += flags & ECE != 0
    row.cwr += flags & CWR != 0
    side.psh += flags & PSH != 0
    side.urg += flags & URG != 0
    side.rst += flags & RST != 0


@inline
def add_to_row(row: Record, packet: Record, forward: bool) -> None:
    side = row.fwd if forward else row.bwd
    if row.fwd.lengths.count or row.bwd.lengths.count:
        _add_gap(row, packet.time - row.start)
    else:
        row.start, row.clock_offset = packet.time, packet.clock_offset
    now = packet.time - row.start
    if side.lengths.count:
        add_value(side.gaps, now - side.last)
        side.least_header = min(side.least_header, packet.header_length)
    else:
        side.initial_window, side.least_header = packet.window, packet.header_length
    add_value(side.lengths, packet.payload_length)
    side.ip_bytes += packet.ip_length
    side.header_bytes += packet.header_length
    if packet.payload_length:
        side.data_packets += 1
        _add_to_run(row.run, side.bulk, forward, packet.payload_length, now)
    if packet.protocol == TCP:
        _add_flags(row, side, packet.flags)
    row.last = side.last = now
