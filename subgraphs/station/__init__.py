"""The station subgraph: registering weather stations, and reading their status."""
