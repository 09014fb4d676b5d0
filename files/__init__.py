"""Bounded reading and whole-or-nothing writing."""
