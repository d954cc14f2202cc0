"""Helpers with no knowledge of baking."""
