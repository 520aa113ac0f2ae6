"""Runs suites on a device, and turns what happens into Results. Knows nothing of pytest."""
