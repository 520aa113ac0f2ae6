"""Makes the inputs of a case, calls the op and judges what it did: one file a check."""
