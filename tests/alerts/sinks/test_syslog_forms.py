"""RFC 3164, and the end of a TLS session."""

import datetime
import json
import re
import socket
import ssl

from lab import wait_for
from outlets import alert, send
from receivers import make_certificate


def test_rsyslog_parses_rfc_3164(need, server, tmp_path):
    need("rsyslogd")
    fields = "%protocol-version%|%timereported%|%hostname%|%programname%|%msg%"
    (tmp_path / "rsyslog.conf").write_text(f"""
        module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="514")
        template(name="fields" type="string" string="{fields}\\n")
        daemon.err action(type="omfile" file="{tmp_path}/out" template="fields")
    """)
    server.start("rsyslogd", "-n", "-f", tmp_path / "rsyslog.conf", "-i", "NONE")
    wait_for(lambda: ":514" in server.run("ss", "-lnt"))
    moment = datetime.datetime(2030, 3, 4, 5, 6, 7).astimezone(datetime.UTC)
    event = alert() | {"timestamp": moment.isoformat()}
    with server.inside():
        send(event, type="syslog", address="tcp://127.0.0.1", format="RFC 3164")
    wait_for(lambda: (tmp_path / "out").exists() and (tmp_path / "out").read_text().endswith("\n"))
    *header, text = (tmp_path / "out").read_text().split("|")
    assert header == ["0", "Mar  4 05:06:07", socket.gethostname().partition(".")[0], "edgeids"]
    assert json.loads(text) == event


def test_syslog_ends_tls_with_a_close_notify(need, dispatch, tmp_path):
    need("openssl")
    certificate, key = make_certificate(tmp_path, "server")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"tls://127.0.0.1:{listener.getsockname()[1]}"
        outlet = dispatch({"type": "syslog", "address": address, "ca_file": certificate})
        outlet.send(alert())
        accepted = listener.accept()[0]
        with context.wrap_socket(accepted, server_side=True, suppress_ragged_eofs=False) as peer:
            assert re.match(rb"\d+ <27>1 ", peer.recv(65536))
            outlet.close()
            assert peer.recv(1) == b""  # which raises SSLEOFError after a bare FIN
