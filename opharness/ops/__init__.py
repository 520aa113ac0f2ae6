"""Discovery, schemas and references. Every private torch API is used here."""
