"""The servers that Barograph is compared with, and the example subgraphs of the gateway comparison."""
