"""The command line: `lumel ...`, and `blender -b -c lumel ...`."""
