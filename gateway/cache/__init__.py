"""The gateway's in-memory cache, for results that subgraphs mark as the same for every caller.

It has three levels: whole responses, subgraph fetches and single entities.
"""
