"""Summaries and comparisons, computed from cubes alone."""
