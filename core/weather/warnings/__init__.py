"""Official weather warnings: the bulletins that weather services issue, their areas, and which hazards are
active.
"""
