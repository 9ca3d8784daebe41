"""Evaluations pooled over seeds, and as tables."""
