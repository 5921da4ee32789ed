"""The implementation of `scripts/servers` and `scripts/tools`, which provide real servers and programs for
development and tests.

It runs before any dependency is installed, so it uses only the standard library.
"""
