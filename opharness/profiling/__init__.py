"""Where a kernel's time goes, and what would make it faster."""
