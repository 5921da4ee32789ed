"""The feed subgraph: storm spotters' posts, likes, follows, and each user's feed."""
