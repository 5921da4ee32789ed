"""HTTP building blocks that the gateway, the subgraphs and the ingest endpoints share."""
