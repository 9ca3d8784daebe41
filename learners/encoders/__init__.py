"""Networks that read observations, and those that draw them again."""
