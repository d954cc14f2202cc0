"""What a baked file holds. See docs/stored-data.md."""
