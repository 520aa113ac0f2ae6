"""Measuring how long one call takes on a device."""
