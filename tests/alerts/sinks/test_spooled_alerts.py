"""A spooled alert reaches the receiver that it was meant for, and never another."""

import pytest
from lab import wait_for
from outlets import alert, configure, hook_at, numbers
from receivers import Webhook

from edgeids.alerts.sinks.receiver import Receiver
from edgeids.config import Config

# Alert 1 is of low severity and alert 2 of high, so A is meant to get both and B only the second.
A, B = {"path": "/a"}, {"path": "/b", "min_severity": "high"}
TENANT_A = {"headers": {"Authorization": "a"}}
TENANT_B = {"headers": {"Authorization": "b"}, "min_severity": "high"}
ROTATED = {"headers": {"Authorization": "new"}}


def named(sink, name):
    return sink | {"name": name}


@pytest.fixture(params=["restart", "reload"])
def change(request, dispatch):
    """Spools both alerts under the first settings, applies the others, and lets delivery begin."""

    def run(hook, first, *later):
        hook.status, outlet = 503, dispatch(*(hook_at(hook, **sink) for sink in first))
        outlet.send(alert(1, severity=3))
        outlet.send(alert(2))
        wait_for(lambda: all(counts.failures > 1 for counts in outlet.counts().values()))
        for sinks in ([hook_at(hook, **sink) for sink in sinks] for sinks in later):
            if request.param == "restart":
                outlet.close()
                outlet = dispatch(*sinks)
            else:
                gone = [route.courier for route in outlet._routes.values()]
                configure(outlet, *sinks)
                for courier in {*gone} - {route.courier for route in outlet._routes.values()}:
                    courier._sender.join()
        hook.status = 204
        wait_for(lambda: not any(counts.waiting for counts in outlet.counts().values()))
        return outlet

    return run


def received(hook):
    found = {}
    for path, headers, event in hook.taken:
        found.setdefault(headers["Authorization"] or path, []).append(event["flow_id"])
    return found


CHANGES = {
    "first removed": ([[A, B], [B]], {"/b": [2]}, [2]),
    "swapped": ([[A, B], [B, A]], {"/a": [1, 2], "/b": [2]}, []),
    "one put in front": ([[A], [B, A]], {"/a": [1, 2]}, []),
    "renamed": ([[named(A, "x")], [named(A, "y")]], {"/a": [1, 2]}, []),
    "names exchanged": (
        [[named(A, "x"), named(B, "y")], [named(A, "y"), named(B, "x")]],
        {"/a": [1, 2], "/b": [2]},
        [],
    ),
    "another URL": ([[named(A, "x")], [named(B, "x")]], {}, [2]),
    "removed and put back": ([[A, B], [B], [B, A]], {"/a": [1, 2], "/b": [2]}, []),
    "token rotated": ([[B, TENANT_A], [ROTATED]], {"new": [1, 2]}, [1]),
    "put back with a new token": ([[TENANT_A], [B], [ROTATED]], {"new": [1, 2]}, []),
    "one of two tenants removed": ([[TENANT_A, TENANT_B], [TENANT_B]], {"b": [2]}, [2]),
    "and the other rotated": ([[TENANT_A, TENANT_B], [TENANT_B], [ROTATED]], {"new": [2]}, [2]),
    "and a third added": ([[TENANT_A, TENANT_B], [TENANT_B], [ROTATED, TENANT_B]], {"b": [2]}, [2]),
    "either may have been rotated": ([[TENANT_A, TENANT_B], [ROTATED]], {}, [1, 2]),
    "a name says which was": (
        [[named(TENANT_A, "x"), named(TENANT_B, "y")], [named(ROTATED, "y")]],
        {"new": [2]},
        [2],
    ),
    "one of twins removed": ([[A, A | {"min_severity": 1}], [A]], {"/a": [1, 2, 2]}, []),
}


@pytest.mark.parametrize(("settings", "delivered", "held"), CHANGES.values(), ids=CHANGES)
def test_a_change_of_sinks(change, settings, delivered, held):
    with Webhook() as hook:
        outlet = change(hook, *settings)
        wait_for(lambda: sum(map(len, delivered.values())) <= len(hook.events), 20)
    assert {name: sorted(got) for name, got in received(hook).items()} == delivered
    assert sorted(outlet.spool.held().values()) == held


def test_held_alerts_go_where_the_operator_says(change):
    with Webhook() as hook:
        outlet = change(hook, [A], [B])
        assert not hook.events
        configure(outlet, hook_at(hook, **B, takes_over=[*outlet.spool.held()]))
        wait_for(lambda: len(hook.events) == 2)
    assert (received(hook), outlet.spool.held()) == ({"/b": [1, 2]}, {})


def test_rejected_alerts_are_held_and_can_be_sent_again(dispatch):
    with Webhook(statuses=[400, 204, 422]) as hook:
        outlet = dispatch(hook_at(hook))
        for number in range(3):
            outlet.send(alert(number))
        wait_for(lambda: outlet.counts()["webhook"].dropped["rejected"] == 2)
        outlet.close()
        ((folder, count),) = dispatch().spool.held().items()
        dispatch(hook_at(hook, takes_over=folder))
        wait_for(lambda: len(hook.events) == 3)
    assert (count, numbers(hook.events)) == (2, [1, 0, 2])


def test_a_damaged_label_holds_the_alerts_and_no_label_has_a_secret(dispatch, tmp_path):
    with Webhook(statuses=[503] * 999) as hook:
        sink = hook_at(hook, path="/s3cret?key=s3cret", headers={"X-Token": "s3cret"})
        outlet = dispatch(sink)
        outlet.send(alert())
        outlet.close()
        (label,) = tmp_path.glob("spool/*/receiver.v1")
        assert "s3cret" not in label.read_text() + str(label.relative_to(tmp_path))
        label.write_bytes(b"\xff")
        assert dispatch(sink).spool.held() == {label.parent.name: 1}


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("http://a/x", "https://me:pw@A:443/x", True),
        ("http://a/x?to=1&api_key=2", "http://a/x?api_key=3&to=1", True),
        ("http://a/x?to=1", "http://a/x?to=2", False),
        ("http://a/x", "http://a:81/x", False),
        ("tcp://logs:6514", "tls://LOGS", True),
        ("tcp://logs", "tcp://other", False),
    ],
)
def test_what_makes_an_address(one, other, is_same):
    tables = [
        {"type": "webhook", "url": text} if "http" in text else {"type": "syslog", "address": text}
        for text in (one, other)
    ]
    first, second = (Receiver.of(sink).address for sink in Config(sinks=tables).sinks)
    assert (first == second) == is_same
