"""Storage for the social feed: storm spotters' posts, follows, likes, and each user's timeline."""
