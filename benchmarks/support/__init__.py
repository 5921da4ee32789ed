"""Load generators, datasets and process helpers that the benchmarks share."""
