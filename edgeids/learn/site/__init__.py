"""Learning a site's baseline from its own unlabelled traffic."""
