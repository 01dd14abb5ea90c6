"""Many logins are tried."""

from edgeids.flows.context.events import MANY_SENDERS
from edgeids.kernels import Record
from edgeids.kinds.kind import BY_LOGIN, LOGIN, SAME_PORT, SAME_PROTOCOL, Kind, Onset
from edgeids.kinds.phrases import host, senders, took, victim_service
from edgeids.wording import plural, size


def reason(incident: Record) -> str:
    made = f"made {plural(incident['flows'], 'connection')} to {victim_service(incident)}"
    if incident["rejections"]:
        about = "about " if incident["is_estimated"] else ""
        effect = f"the server rejected {about}{plural(incident['rejections'], 'login')}"
    else:
        each = size(incident["bytes"] / incident["flows"])
        effect = f"they sent {each} each, about what logging in takes"
    if incident["guessed"]:
        guesser, server = map(host, incident["break_in"])
        end = f"then {guesser} logged in to {server}"
    else:
        end = "check its log for a success"
    return f"{senders(incident)}{made} {took(incident)}; {effect}; {end}"


KIND = Kind(
    name="brute_force",
    signature_id=9_100_004,
    title="Password guessing",
    category=LOGIN,
    advice="Look in the server's log for a success, and change that password. Limit who can reach "
    "the service.",
    reason=reason,
    splits=SAME_PROTOCOL | SAME_PORT,
    gathers=MANY_SENDERS,
    succeeds=BY_LOGIN,
    onset=Onset(10, ("new_rejections", "is_unclear"), "is_login_failed"),
    table_classes=".*(patator|bruteforce)|bruteforceweb|guesspasswd",
)
