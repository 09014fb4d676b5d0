"""Scores for replies."""

from pathlib import Path

# What `evaluate.load` takes.
METRIC_PATH = str(Path(__file__).with_name("reply_metric.py"))
