"""The text of a user's first files."""
