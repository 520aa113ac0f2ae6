"""Checks of an op's place in its stream and on its card."""
