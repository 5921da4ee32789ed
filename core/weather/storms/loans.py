"""A storm's alerts at the places that borrow its source's readings."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from core.clock import Millis
from core.weather.alerts import Alert, AlertChange, Change
from core.weather.events import event_id


class Loan(msgspec.Struct, array_like=True):
    """The nearby locations that have a copy of one episode's alert."""

    looked_at: Millis
    """When the nearby locations were last looked up."""
    places: list[str] = []

    def extend(self, alert: Alert, nearby: Iterable[str], now: Millis) -> list[Change]:
        """Raises the alert at each of the nearby locations that does not have it yet."""
        new = sorted(set(nearby) - set(self.places))
        self.looked_at, self.places = now, self.places + new
        return [Change(AlertChange.RAISED, _copy_for_location(location, alert)) for location in new]

    def repeat(self, change: Change) -> list[Change]:
        """Returns a copy of the change for each nearby location."""
        return [Change(change.change, _copy_for_location(location, change.alert)) for location in self.places]


def with_borrowers(propagated: dict[str, Loan], changes: Iterable[Change]) -> list[Change]:
    """Returns each change followed by its copies for nearby locations.

    When an episode ends, its entry is removed from `propagated`.
    """
    all_changes = []
    for change in changes:
        all_changes.append(change)
        if copies := propagated.get(change.alert.episode_id):
            all_changes += copies.repeat(change)
            if change.change is AlertChange.ENDED:
                del propagated[change.alert.episode_id]
    return all_changes


def _copy_for_location(location: str, alert: Alert) -> Alert:
    return replace(alert, id=event_id(alert.episode_id, location), location=location)
