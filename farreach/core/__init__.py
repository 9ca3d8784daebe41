"""What every part shares: errors, the protocols between parts, and helpers. NumPy alone."""
