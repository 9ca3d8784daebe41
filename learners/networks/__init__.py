"""Networks for states, which several methods share."""
