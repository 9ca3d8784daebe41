"""A body with four legs, in an open arena and in mazes."""
