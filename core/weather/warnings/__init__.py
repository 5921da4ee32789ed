"""Official weather warnings: the messages that weather services issue, their areas, and what is active."""
