"""Fixtures, pytest plugins and helpers that several test packages and the benchmarks share."""
