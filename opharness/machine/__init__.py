"""What is installed on this machine, and which device to use. Imports no torch."""
