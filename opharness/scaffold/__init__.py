"""Writes a user's first files. It overwrites nothing."""
