"""One run from its plan to its result, on any runtime."""
