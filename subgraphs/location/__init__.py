"""The location subgraph: locations, search, current conditions and forecasts."""
