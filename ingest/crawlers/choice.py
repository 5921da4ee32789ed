"""Turns the operator's choice of locations into locations."""

from collections.abc import Sequence

from sqlalchemy import Connection

from core.settings.providers import LARGEST, SAVED, SUBSCRIBED
from stores import saved_locations
from stores.alerts import subscriptions
from stores.locations import Location, by_ids
from stores.locations.largest import largest_ids


def chosen(connection: Connection, choices: Sequence[str]) -> tuple[list[Location], list[str]]:
    """Expands the operator's choices (location ids, `saved`, `subscribed` or `largest:N`) into locations.

    Returns each location once, in the order of the choices, and the ids that match no location.
    """
    ids: list[str] = []
    for choice in choices:
        if choice == SAVED:
            ids += saved_locations.all_ids(connection)
        elif choice == SUBSCRIBED:
            ids += sorted(subscriptions.all_locations(connection))
        elif choice.startswith(LARGEST):
            ids += largest_ids(connection, int(choice.removeprefix(LARGEST)))
        else:
            ids.append(choice)
    locations = by_ids(connection, ids)
    unique_ids = dict.fromkeys(ids)
    unknown_ids = [id for id in unique_ids if id not in locations]
    return [locations[id] for id in unique_ids if id in locations], unknown_ids
