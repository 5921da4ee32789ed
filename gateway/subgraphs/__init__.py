"""The clients through which the gateway calls subgraphs, in process or over HTTP."""
