"""A case's arguments: their values, and their place in the device's memory."""
