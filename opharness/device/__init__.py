"""Choosing a device, sharing its cards, and the supervised process in which ops run."""
