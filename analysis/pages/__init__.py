"""HTML pages, and the sections of a report."""
