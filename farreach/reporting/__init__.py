"""Reports, comparisons and videos of runs."""
