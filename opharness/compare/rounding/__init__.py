"""How far a sound kernel's roundings can move each element of a reference's outputs."""
