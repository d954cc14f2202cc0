"""A bake or live lighting in progress: what was read, the worker, and what the panel shows."""
