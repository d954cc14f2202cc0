"""All that reads or writes Blender data: the operators, the command line and the worker's handle."""
