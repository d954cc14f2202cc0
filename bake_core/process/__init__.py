"""Where a bake runs: the worker process, its messages, live lighting and the farm."""
