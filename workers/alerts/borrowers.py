"""Finds the places whose current conditions come from a source in a storm."""

from sqlalchemy import Connection

from core.clock import MINUTE
from core.weather.alerts import Change
from core.weather.current import BORROW_WITHIN_KM, Observation, conditions
from core.weather.events import Reading
from core.weather.storms import Watch
from core.weather.storms.loans import Loan
from core.weather.storms.watch import TOO_OLD
from stores import current, locations
from stores.locations import Location, geometry, search

# How often the nearby locations are looked up again while a storm lasts.
NEARBY_LOOKUP_EVERY = 5 * MINUTE


def lend(connection: Connection, detector: Watch, reading: Reading) -> list[Change]:
    """Raises the source's storm alerts at the nearby locations that do not have them yet."""
    now = reading.received_at
    due = [
        episode.alert
        for episode in detector.storms
        if (copies := detector.loans.get(episode.alert.episode_id)) is None
        or now - copies.looked_at >= NEARBY_LOOKUP_EVERY
    ]
    if not due or now - reading.time > TOO_OLD:
        return []
    nearby_ids = _nearby_locations(connection, reading)
    return [
        change
        for alert in due
        for change in detector.loans.setdefault(alert.episode_id, Loan(now)).extend(alert, nearby_ids, now)
    ]


def _nearby_locations(connection: Connection, reading: Reading) -> list[str]:
    """Returns the other locations whose current conditions come from this reading's source."""
    source_location = locations.by_ids(connection, [reading.location]).get(reading.location)
    if source_location is None:
        return []
    # The radius is doubled, because a location at the edge may have a nearer source outside the radius.
    ids = search.ids_within(connection, [geometry.Circle(*source_location.point, 2 * BORROW_WITHIN_KM)])
    candidates, observed = locations.by_ids(connection, ids), current.own(connection, ids)
    # The worker that stores current conditions may not have processed this reading yet.
    observation = Observation(
        reading.source, reading.time, reading.received_at, reading.version, reading.values
    )
    observed[source_location.id] = observation

    def uses_this_source(location: Location) -> bool:
        ranked = sorted((geometry.distance_km(location.point, candidates[id].point), id) for id in observed)
        near = (observed[id] for km, id in ranked if km <= BORROW_WITHIN_KM)
        return conditions(observed.get(location.id), near).at(reading.received_at) is observation

    nearby_area = current.reach(source_location)
    return [
        id
        for id, location in candidates.items()
        if id != source_location.id and nearby_area.holds(*location.point) and uses_this_source(location)
    ]
