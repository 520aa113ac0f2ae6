"""From TOML to a Suite that has been checked against its op's schema."""
