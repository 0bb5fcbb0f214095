"""Metrics, significance tests, word analysis, and the tables and report of an experiment."""
