"""A folder of runs: listing them, telling two apart, and freeing their space."""
