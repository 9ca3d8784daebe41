"""Mazes as text, their true distances, and the point maze."""
