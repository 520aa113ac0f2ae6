"""Adds other machines' runs and CSV timings to the history."""
