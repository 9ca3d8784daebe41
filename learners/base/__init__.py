"""What every method is built on, and the loop that updates it."""
