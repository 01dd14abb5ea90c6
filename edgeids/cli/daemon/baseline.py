"""`edgeids baseline`."""

import click

from edgeids.cli.daemon import options as service_options
from edgeids.service.baseline import requests
from edgeids.service.setup import Setup

DONE = {
    "freeze": "the baseline stays as it is until you thaw it",
    "thaw": "the baseline follows the site again",
    "reset": "the baseline is gone, and learning has started afresh",
    "accept": "accepted; a baseline that has it is being fitted",
}


@click.command("baseline")
@click.argument("action", type=click.Choice(list(DONE), case_sensitive=False))
@click.argument("incidents", nargs=-1, metavar="[INCIDENT_ID]...")
@service_options.config
@service_options.state_dir
def command(
    action: str, incidents: tuple[str, ...], config_path: str | None, state_dir: str | None
) -> None:
    """Freeze, thaw or reset the daemon's baseline, or accept a reported anomaly as normal.

    An INCIDENT_ID is an anomaly's alert.context.incident_id. A daemon that is not running does
    what was asked when it next starts.

    \b
    Examples:
      sudo edgeids baseline accept 5d1f0c9a7be34e02
      edgeids baseline reset --state-dir ./state
    """
    if (action == "accept") != bool(incidents):
        raise click.UsageError("accept takes incident ids, and the other actions take none")
    setup = Setup(config_path, state_dir=state_dir)
    setup.become_the_service()
    for request in [f"accept {each.strip().lower()}" for each in incidents] or [action]:
        is_done = requests.ask(setup.state_directory(), request)
        waits = "no daemon has answered; it will do this when it next runs"
        click.echo(DONE[action] if is_done else waits, err=True)
