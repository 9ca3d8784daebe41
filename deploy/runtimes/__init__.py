"""Where workers live: in this process, or on Ray."""
