"""Blender data to plain arrays."""
