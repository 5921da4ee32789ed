"""The Strawberry subgraphs that the gateway federates, one package each.

Each has `schema.py` (root fields), `types.py` (GraphQL types) and `loaders.py` (the resolvers' context).
Where needed, it also has `arguments.py` (validation), `converters.py` (stored data to GraphQL values) and
`live.py` (a subscription's event source). `shared` holds common code, and `hosting` runs a subgraph.
"""
