"""The contrastive quasimetric critic, from states and from pictures."""
