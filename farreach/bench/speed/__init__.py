"""farreach beside its peers and its own limits. docs/methods/speed.md gives each row's method."""
