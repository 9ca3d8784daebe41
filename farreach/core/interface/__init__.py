"""How the observations and goals of other people's environments and files become a run's arrays."""
