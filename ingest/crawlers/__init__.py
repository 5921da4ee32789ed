"""Fetches weather from external providers.

Each provider has a module that is named after it and imported by that name. The module defines
`provider(connections)` or, if it supplies official warnings, a `Feed` class.
"""
