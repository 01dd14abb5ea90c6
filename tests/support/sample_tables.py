"""Small labelled tables, as lists of rows with the header first."""

import csv
import io

import numpy as np
from traffic import connection, flows, merged, port_scan, spaced

CLASSES = ("Benign", "Port Scan", "DoS")


def plain(rows=120):
    """Attacks differ in rate and size, and a little in service."""
    random = np.random.default_rng(0)
    table = [["Src IP", "Service", "Rate", "Size", "Noise", "Label"]]
    for at in range(rows):
        label = at % 4 % 3
        service = random.choice(["http", "dns", "ssh"][: 3 - label])
        rate, size = random.normal(2000 + 900 * label, 300), random.integers(9000) + 5000 * label**2
        noise = round(random.normal(), 4)
        table.append([f"10.0.0.{at % 9}", service, round(rate, 2), size, noise, CLASSES[label]])
    return [[*map(str, row)] for row in table]


def text(table, separator=",", end="\n", **options):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=end, **options).writerows(table)
    return buffer.getvalue()


def save(path, table):
    path.write_text(text(table), "utf-8")
    return path


def browsing(count, start=0.0, **ends):
    return merged(
        *(
            spaced(connection(sport=20000 + at, **ends), start + at, 0.01 + at % 7 / 100)
            for at in range(count)
        )
    )


def cicids2017():
    """Browsing and a port scan, in the original's spelling and units."""
    header = " Destination Port, Flow Duration, Total Fwd Packets, Total Backward Packets,"
    header += "Total Length of Fwd Packets,Fwd Packets/s, Flow IAT Max, PSH Flag Count, Label"
    table = [header.split(",")]
    for label, capture in (("BENIGN", browsing(60)), ("PortScan", port_scan(60))):
        for at, row in enumerate(flows(capture)):
            duration, gap = (round(row[name] * 1e6) + at for name in ("duration", "iat_max"))
            counts = [row[name] for name in ("fwd_packets", "bwd_packets", "fwd_bytes")]
            psh = int(label == "PortScan")
            table.append(
                [row["dst_port"], duration, *counts, row["fwd_packets_per_s"], gap, psh, label]
            )
    return table
