"""The methods for states that `cqm` is compared with."""
