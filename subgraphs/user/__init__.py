"""The user subgraph: profiles and saved locations."""
