"""Who is who: the site's devices with their addresses, names and roles, and their peers' names."""
