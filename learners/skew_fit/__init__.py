"""Skew-Fit, PA-SF, and the baselines that PA-SF is compared with."""
