"""Watched areas: the polygons, circles and sets of warning zones that users get alerts for.

`geojson` and `geometry` load Shapely, so they are imported only when an area has a shape.
"""
