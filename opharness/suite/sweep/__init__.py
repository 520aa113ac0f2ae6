"""From a Suite to its Cases."""
