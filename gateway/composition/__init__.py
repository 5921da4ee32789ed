"""Composes subgraph schemas into a supergraph. Serving a supergraph does not need this package."""
