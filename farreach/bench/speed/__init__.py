"""farreach beside its peers and its own limits. docs/speed.md gives each row's method."""
