"""How large a site a baseline holds. Apart, so that `edgeids status` need not load NumPy."""

from edgeids.wording import plural

MOST_CONTACTS = 32768


def outgrown(forgotten: int) -> str:
    return (
        f"the site has more than the {MOST_CONTACTS:,} contacts that a baseline holds; "
        f"{plural(forgotten, 'contact')} did not fit, and will not be reported as new"
    )
