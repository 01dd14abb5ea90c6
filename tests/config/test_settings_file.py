"""The configuration file, as people really write it."""

import datetime
import re

import pytest
from lab import ROOT

from edgeids.config import Config, load_config
from edgeids.errors import InputError

HOOK = "[[sink]]\ntype = 'webhook'\n"
SYSLOG = "[[sink]]\ntype = 'syslog'\n"


@pytest.mark.parametrize(
    ("table", "spellings"),
    [
        (
            "[[allow]]\nmac = ",
            '"00:1a:2b:03:4d:5e"|"00-1A-2B-03-4D-5E"|"001a.2b03.4d5e"|"001A2B034D5E"|'
            '"0:1a:2b:3:4d:5e"|[" 00:1a:2b:03:4d:5e "]',
        ),
        (
            "[[allow]]\nport = 1\nexpires = ",
            '2031-03-04|"2031-03-04"|"2031/3/4"|"2031.03.04"|2031-03-04T23:59:59.999999',
        ),
        (
            "[[allow]]\nport = 1\nexpires = ",
            '2031-03-04T09:30:00Z|"2031-03-04 9:30 UTC"|2031-03-04 11:30:00+02:00',
        ),
        ("[[allow]]\n", 'port = [22, "80-90"]|ports = "22, 80 - 90,"|Port = ["22", "80:90"]'),
        ("[[allow]]\n", 'kind = "port_scan"|kinds = ["Port Scan"]|kind = "PORT-SCAN"'),
        ("[[allow]]\n", 'source = "10.0.0.0/24"|src = "10.0.0.7/255.255.255.0"'),
        ("", '[[allow]]\nsource = "fe80::1"|[Allow]\nsource = "FE80:0::1%eth0"'),
        ("", 'home_networks = ["10.0.0.0/8", "::1"]|\ufeffHome-Networks = "10.0.0.0/8; ::1"\r\n'),
        ("[sensitivity]\n", 'port_scan = "off"|Port-Scan = "OFF"|"port scan" = false'),
        ("[capture]\n", 'interfaces = ["a", "b"]|interface = "a, b"|interfaces = ["a", "b", "a"]'),
        ("[capture]\rfilter = ", '"not port 1"|"not\u00a0port  1"|"""not\nport 1"""'),
        ("[capture]\npromiscuous = ", 'false|"no"|"False"|0'),
        ("[metrics]\nlisten = ", '"127.0.0.1:9000"|9000|":9000"'),
        ("[metrics]\nlisten = ", '"off"|false|""'),
        ("[metrics]\nlisten = ", '"[::1]:9757"|"::1"|"[::1]"'),
        (SYSLOG + "heartbeat = ", '300|"5m"|"5 min"|"5 Minutes"|"300s"|"300 seconds"'),
        (SYSLOG + "min_severity = ", '"medium"|"Medium"|2|"2"'),
        (SYSLOG + "address = ", '"udp://logs:514"|"logs"|"UDP://logs/"'),
        (SYSLOG, 'address = "local"|address = "/dev/log"|address = "unix:///dev/log"|'),
        (HOOK + "url = 'http://a'\nheaders = ", '{ X-Key = "1" }|["X-Key: 1"]|{ X-Key = 1 }'),
    ],
)
def test_other_spellings_mean_the_same(settings_file, table, spellings):
    first, *others = [load_config(settings_file(table + text)) for text in spellings.split("|")]
    assert first != Config()
    assert others == [first] * len(others)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nmemroy_mb = 3", r"line 2: memroy_mb: .*did you mean memory_mb\?"),
        ("memory_mb = true", "line 1: memory_mb: .* whole number from 1 to 16384"),
        ("memory_mb = 1\nMemory-MB = 2", "line 2: Memory-MB: is already set"),
        ("interfaces = ['a']", r"line 1: interfaces: belongs under \[capture\]"),
        ("[sensitivity]\nmemory_mb = 9", "line 2: .* belongs above the first"),
        ("[sensitivity]\n\nflood = 'hihg'", r"line 3: sensitivity flood: .*mean high\? Use one of"),
        (
            "# x\nhome_networks = [\n'10.0.0.0/8',\n'10.0.0.300',\n]",
            "line 2: .*'10.0.0.300' is not",
        ),
        ("[[allow]]\nport = 1\n[[allow]]\nport = 70000", "line 4: allow number 2 port: .*65535"),
        (
            "[[allow]]\nport = 1\n\n[[allow]]\nexpires = 2031-01-01",
            "line 4: .*needs a device, source",
        ),
        ("[[allow]]\nkind = 'flood'\nsource = ''", "line 3: .*is empty"),
        ("[[allow]]\nkind = 'flood'\nsource = []", "line 3: .*is empty"),
        ("[[allow]]\nport = 1\nexpires = '01/02/2031'", "line 3: .*year first"),
        ("[[allow]]\nport = 1\nexpires = '2031-02-30'", "line 3: .*not a date"),
        ("[[allow]]\nmac = '00:11:22:33:44'", "line 2: .*not a MAC address"),
        ("[[allow]]\nsource = 10.0.0.1", r"line 2, column.*go in quotes"),
        ("allow = ['10.0.0.1']", "line 1: .*must be a table with keys from device, source"),
        (f"[[allow]]\nport = {[*range(5000)]}", "more than 4096 combinations"),
        ("[[sink]]\npath = 'a'", "line 1: .*with a type: one of stdout, file"),
        ("[[sink]]\nType = 'mail'", "line 2: sink number 1 Type: .*one of stdout"),
        ("[[sink]]\ntype = 'file'", "line 1: .*needs the key path"),
        (SYSLOG + "name = '../x'", "line 3: .*letters, digits"),
        (SYSLOG + "name = 'a'\n" + SYSLOG + "name = 'a'", "line 4: .*another sink is named a"),
        (SYSLOG + "address = 'tcp://a'\nca_file = 'b'", "must begin tls://"),
        (SYSLOG + "timeout = '500ms'", "line 3: .*0.1 to 300 seconds"),
        ("[metrics]\nlisten = 'a:99999'", "line 2: .*host and port"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "larger than 1 MB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_placed_and_explained(settings_file, text, message):
    with pytest.raises(InputError, match=f"site.toml.*{message}"):
        load_config(settings_file(text))


@pytest.mark.parametrize(
    "text",
    [
        HOOK + "url = 'htps://a/s3cret'",
        HOOK + "url = 'a/s3cret'",
        HOOK + "url = 'http://a:s3cret/'",
        HOOK + "url = 'http://a b/s3cret'",
        HOOK + "url = 'http://a'\nheaders = 'Bearer s3cret'",
        HOOK + "url = 'http://a'\nheaders = { 'Key: s3cret' = '' }",
        HOOK + 'url = "http://a"\nheaders = { Key = "s3cret\\r\\nHost: b" }',
        HOOK + "url = 'http://a'\ntoken = 's3cret'",
        HOOK + "url = 'http://a/s3cret",
        SYSLOG + "address = 'https://a/s3cret'",
        "sink = 'https://a/s3cret'",
    ],
)
def test_a_complaint_repeats_no_secret(settings_file, text):
    with pytest.raises(InputError) as caught:
        load_config(settings_file(text))
    assert "s3cret" not in str(caught.value)


def test_a_bare_date_lasts_to_its_end_in_local_time(settings_file):
    (rule,) = load_config(settings_file("[[allow]]\nport = 1\nexpires = 2031-03-04")).allow
    assert rule.expires.timestamp() == pytest.approx(
        datetime.datetime(2031, 3, 5).timestamp(), abs=0.01
    )


def test_paths_start_at_the_file_and_sinks_get_names(settings_file, tmp_path):
    sink = "[[sink]]\ntype = 'file'\npath = '{}'\n"
    config = load_config(settings_file("model = 'm.npz'\n" + sink.format("a") + sink.format("/b")))
    assert config.model == tmp_path / "m.npz"
    named = [(sink.name, str(sink.path)) for sink in config.sinks]
    assert named == [("file", str(tmp_path / "a")), ("file-2", "/b")]


def test_the_example_is_the_defaults_and_every_line_of_it_works(settings_file):
    example = ROOT / "systemd/edgeids.toml"
    assert load_config(example) == Config(capture={"interfaces": "eth0"})
    everything = load_config(settings_file(re.sub("(?m)^# ", "", example.read_text())))
    assert (len(everything.allow), len(everything.sinks)) == (2, 5)
    assert everything.metrics == Config().metrics
