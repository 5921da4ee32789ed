"""The history subgraph: the past weather of locations and stations."""
