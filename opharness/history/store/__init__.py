"""The files under reports/, and the index over them."""
