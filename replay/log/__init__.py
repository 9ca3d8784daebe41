"""The durable log: its records, and a file for each store."""
