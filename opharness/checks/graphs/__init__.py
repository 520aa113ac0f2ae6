"""The op in a captured graph, as servers run it."""
