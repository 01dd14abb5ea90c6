from itertools import pairwise

from edgeids.decode.packet import ACK, SYN
from edgeids.scenarios.logins import log_in
from edgeids.scenarios.office import week
from edgeids.scenarios.office.plan import Office
from edgeids.scenarios.site import Site
from edgeids.units import HOUR_SECONDS

NIGHT = range(2, 4)


def test_a_seed_gives_the_same_frames_in_order_of_time():
    first, again, other = ([*week.frames(Office(seed), NIGHT)] for seed in (1, 1, 2))
    assert first == again != other
    assert all(a.time <= b.time for a, b in pairwise(first))
    assert {frame.time // HOUR_SECONDS for frame in first} == set(NIGHT)


def test_clients_knock_in_vain_while_the_file_server_is_away():
    office = Office(1)
    files = office.servers["files"].address
    start, end = next(outage[1:] for outage in office.outages if outage.host.address == files)
    hour = int(start // HOUR_SECONDS)
    frames = [*week.frames(office, range(hour, hour + 2))]

    def count(flags, since, until):
        tcp = (f for f in frames if since < f.time < until and f.content[23] == 6)
        return sum(files in f.content[26:34] and f.content[47] == flags for f in tcp)

    assert count(SYN, start + 1, end) > 300
    assert count(SYN | ACK, start + 1, end) == 0
    assert count(SYN | ACK, end, end + 40) > 100


def test_an_attack_is_spliced_in_at_its_time(tmp_path):
    office, site, path = Office(1), Site("attack"), tmp_path / "office.pcap"
    log_in(site, 3 * HOUR_SECONDS, office.computers[0], office.servers["files"], "smb1", [False])
    week.write(path, week.frames(office, NIGHT), site.traffic.frames)
    capture = path.read_bytes()
    assert 0.2 < capture.index(b"\xffSMB") / len(capture) < 0.8
