"""Builds users' extensions for a card, the simulator or the host. Imports no torch."""
