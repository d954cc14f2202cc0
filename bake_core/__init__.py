"""The bake itself: arrays in, arrays out. Nothing here imports bpy."""
