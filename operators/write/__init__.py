"""Results to Blender data and files."""
