"""A failure as a folder that runs without opharness."""
