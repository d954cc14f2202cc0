"""A result to Blender data."""
