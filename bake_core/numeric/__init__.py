"""Tools with no knowledge of lightmaps: compiling, vectors, sampling, threads and array types."""
