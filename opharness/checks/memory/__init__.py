"""Checks of what an op reads, writes and keeps, and the allocators that show it."""
