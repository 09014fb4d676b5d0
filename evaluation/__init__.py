"""Scores for replies."""
