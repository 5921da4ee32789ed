"""The trending subgraph: the most requested operations and locations, and the most used hashtags."""
