"""GraphQL types and helpers that several subgraphs use.

Composition requires a shared type to be identical in each subgraph.
"""
