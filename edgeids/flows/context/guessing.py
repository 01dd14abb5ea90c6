"""What logins add to the tallies of a channel, of its client and of its service.

Each success makes up for a few refusals, so a mistyped password, or the challenge that begins a
digest login, leaves nothing behind.
"""

import math

from edgeids.decode.applications.logins import ACCEPTED
from edgeids.decode.applications.web_logins import SERVED
from edgeids.flows.context.events import HORIZON_SECONDS, LONG, MANY_SENDERS, LoginEvent, Scope
from edgeids.flows.context.tally import Tallies, count, open_tally, rank_tally
from edgeids.kernels import Array, Record, inline, routine
from edgeids.structures.hashing import HashKey, combine

# More wrong passwords than a person types before the right one.
GUESSED_AFTER = 5.5
# This many failing clients of one service are one attack, but for any that was refused this often.
SPREAD_OVER, OWN_ATTACK = 5.5, 12
SPRAYED_OVER = 2.5  # servers
REFUSED, FAILING = LoginEvent.REFUSED.value, LoginEvent.FAILING.value
HELD_FOR = 86400  # a rank so high that one of the three tallies cannot push out another


@inline
def _is_regular(channel: Record) -> bool:
    return channel.counts[LONG, LoginEvent.ACCEPTED.value] > 0.01


@inline
def _shift(tallies: Array, slots: tuple[int, int, int], event: int, by: float, most: float) -> None:
    """Change the channel's count within its bounds, and the two wider tallies by as much."""
    for horizon in range(len(HORIZON_SECONDS)):
        held = tallies[slots[0]].counts[horizon, event]
        step = min(max(held + by, 0.0), most) - held
        for slot in slots:
            counts = tallies[slot].counts
            counts[horizon, event] = max(0.0, counts[horizon, event] + step)


@inline
def _open(key: HashKey, tallies: Tallies, scratch: Record, scope: int, second: int) -> int:
    digest = combine(key, scratch.digests[scope], Scope.LOGINS.value)
    slot = open_tally(tallies, digest, second, scratch.protected)
    rank_tally(tallies, slot, second + HELD_FOR)
    return slot


@routine
def count_logins(
    key: HashKey, tallies: Tallies, scratch: Record, snapshot: Array, flow: Record, second: int
) -> None:
    """Count the flow's new logins, and leave its tallies in `snapshot` as before any success."""
    login, records = flow.login, tallies.records
    slots = (
        _open(key, tallies, scratch, Scope.CHANNEL.value, second),
        _open(key, tallies, scratch, Scope.FAN.value, second),
        _open(key, tallies, scratch, Scope.SERVICE.value, second),
    )
    channel, fan, service = records[slots[0]], records[slots[1]], records[slots[2]]
    count(channel, LoginEvent.UNCLEAR.value, 1.0 if scratch.is_unclear else 0.0)
    if login.balance > 0:
        _shift(records, slots, REFUSED, login.balance, math.inf)
        # When a directory is down its regular users all fail, which is no spread-out attack.
        _shift(records, slots, FAILING, 0.0 if _is_regular(channel) else 1.0, 1.0)
    snapshot[Scope.LOGINS.value] = records[slots[0]]
    snapshot[Scope.FAN_LOGINS.value] = records[slots[1]]
    snapshot[Scope.SERVICE_LOGINS.value] = records[slots[2]]
    refused = channel.counts[LONG, REFUSED]
    if service.counts[LONG, FAILING] > SPREAD_OVER and fan.counts[LONG, REFUSED] < OWN_ATTACK:
        scratch.crowd |= MANY_SENDERS
    # Some pages are open to all, so only the one that was refused shows a password to be right.
    is_let_in = login.new_verdict == SERVED and channel.usual_size == login.yardstick
    if login.new_verdict == ACCEPTED or is_let_in:
        # A guesser's other connections may be observed later, so a first success needs little.
        is_spraying = fan.counts[LONG, FAILING] > SPRAYED_OVER
        has_failed = (refused > 0.5 and not scratch.crowd) or is_spraying
        scratch.is_guessed = refused > GUESSED_AFTER or (has_failed and not _is_regular(channel))
        count(channel, LoginEvent.ACCEPTED.value, 1.0)
    if login.new_verdict:
        _shift(records, slots, REFUSED, min(login.balance, 0), math.inf)
        _shift(records, slots, FAILING, -1.0, 1.0)
    if login.new_refused:
        channel.usual_size = login.yardstick
    scratch.is_login_failed = login.balance > 0 or scratch.is_unclear or scratch.is_guessed
    for slot in slots:
        trouble = (
            records[slot].counts[LONG, REFUSED] + channel.counts[LONG, LoginEvent.UNCLEAR.value]
        )
        rank_tally(tallies, slot, second + int(min(400 * trouble, 3600)))
