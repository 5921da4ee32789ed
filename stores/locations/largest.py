"""The most populous places. Search's own ranking would mix airports and sites in."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from stores.locations.records import Kind, locations


def largest_ids(connection: Connection, count: int) -> Sequence[str]:
    """Returns the ids of the most populous towns. The search ranking would also include
    airports and sites.
    """
    column = locations.c
    query = (
        select(column.id).where(column.kind == Kind.PLACE.value).order_by(column.population.desc(), column.id)
    )
    return connection.scalars(query.limit(count)).all()
