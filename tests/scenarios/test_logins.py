"""tshark must read each generated login as a refusal and then a success."""

import shutil
import subprocess

import pytest

from edgeids.scenarios.logins import log_in
from edgeids.scenarios.site import Site

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")

# A field, and its values over a wrong login and a right one.
READINGS = {
    "ftp": ("ftp.response.code", "220 331 530 220 331 230"),
    "pop3": ("pop.response.indicator", "+OK +OK -ERR +OK +OK +OK"),
    "imap": ("imap.response.status", "NO OK"),
    "smb1": ("smb.nt_status", "0xc0000016 0xc000006d 0xc0000016"),
    "smb2": ("smb2.nt_status", "0xc0000016 0xc000006d 0xc0000016"),
    "kerberos": ("kerberos.error_code", "25 24 25"),
    "ldap": ("ldap.resultCode", "49 0"),
    "mysql": ("mysql.error_code", "1045"),
    "postgres": ("pgsql.code", "28P01"),
    "mssql": ("tds.error.number", "18456"),
    "vnc": ("vnc.auth_result", "1 0"),
    "http": ("http.response.code", "401 200"),
}


def test_tshark_reads_the_outcomes(tmp_path):
    site = Site("logins")
    client, server = site.inside(), site.inside()
    for number, service in enumerate(READINGS):
        for is_right in (False, True):
            log_in(site, 2 * number + is_right, client, server, service, [is_right]).close()
    site.traffic.write(tmp_path / "logins.pcap", snap_length=65535)
    fields = [f"-e{field}" for field, _ in READINGS.values()]
    command = ["tshark", "-r", tmp_path / "logins.pcap", "-Tfields", *fields]
    command += ["-ohttp.desegment_headers:FALSE", "-ohttp.desegment_body:FALSE"]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    columns = zip(*(row.split("\t") for row in rows), strict=True)
    read = [" ".join(v for v in column if v not in ("", "0x00000000")) for column in columns]
    assert dict(zip(READINGS, read, strict=True)) == {s: v for s, (_, v) in READINGS.items()}
