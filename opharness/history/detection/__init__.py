"""Finds slowdowns in a series of times. No I/O."""
