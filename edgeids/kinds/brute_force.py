"""Many logins are tried."""

from edgeids.kernels import Record
from edgeids.kinds.kind import (
    LOGIN,
    SAME_PORT,
    SAME_PROTOCOL,
    Kind,
    Onset,
)
from edgeids.kinds.phrases import (
    senders,
    took,
    victim_service,
)
from edgeids.wording import plural, size


def reason(incident: Record) -> str:
    made = f"made {plural(incident['flows'], 'connection')} to {victim_service(incident)}"
    if incident["rejections"]:
        effect = f"the server rejected {plural(incident['rejections'], 'login')}"
    else:
        each = size(incident["bytes"] / incident["flows"])
        effect = f"they sent {each} each, about what logging in takes"
    return f"{senders(incident)}{made} {took(incident)}; {effect}; check its log for a success"


KIND = Kind(
    name="brute_force",
    signature_id=9_100_004,
    title="Password guessing",
    category=LOGIN,
    advice="Look in the server's log for a success, and change that password. Limit who can reach "
    "the service.",
    reason=reason,
    splits=SAME_PROTOCOL | SAME_PORT,
    onset=Onset(14, ("first", "new_rejections")),
    features=("channel_brief", "channel_reject", "client_bytes", "is_login", "is_web", "is_tcp"),
    table_classes=".*(patator|bruteforce)|bruteforceweb|guesspasswd",
)
