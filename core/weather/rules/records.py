"""A rule as it is stored, with the state of its evaluation, and the changes of its alert.

The structs are stored as arrays, so a field may only be added at the end.
"""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from core.clock import Millis
from core.weather.alerts import (
    Alert,
    AlertChange,
    AlertKind,
    Change,
    EndReason,
    Owner,
    Severity,
    other_wordings,
    private_alert_id,
)
from core.weather.rules.criteria import Criterion
from core.weather.rules.wording import Finding, wording
from core.weather.storms.samples import Sample

ID_PREFIX = "rule"
NO_SOURCE = ""
"""The `source` of a rule that reads a forecast or a model's estimate, and no readings."""


class RuleStatus(StrEnum):
    MEASURED = "MEASURED"
    ESTIMATED = "ESTIMATED"
    FORECAST = "FORECAST"
    NO_DATA = "NO_DATA"


class Episode(msgspec.Struct, array_like=True):
    """A rule's active alert."""

    id: str
    starts_at: Millis
    updated_at: Millis
    finding: Finding
    """What the alert's texts say."""
    notified: Finding
    """What they said at its last event."""


class RuleState(msgspec.Struct, array_like=True):
    source_location: str = ""
    """The location whose readings or forecast the rule follows."""
    source: str = NO_SOURCE
    distance_km: float = 0
    selected_at: Millis = 0
    """When the source was last compared with the other candidates."""
    due_at: Millis | None = None
    """When to review the rule, because the passing of time alone could change its source or alert."""
    since: Millis | None = None
    """The start of the current run of values: of calm ones during an episode, and otherwise of breaches."""
    episode: Episode | None = None
    replayed: Sample | None = None
    """The newest stored reading that the rule saw when it began to follow its source. The worker may not have
    reached that reading yet, and skips the rule until it has.
    """
    has_model_data: bool = False
    """Whether the last review found a forecast or an estimate."""
    episode_count: int = 0


class Rule(msgspec.Struct, array_like=True):
    id: str
    user: str
    name: str
    severity: Severity
    criterion: Criterion
    location: str
    station: str | None
    """The station's code, or None if the rule is on the location."""
    place: str
    """The name of the station or location."""
    time_zone: str
    created_at: Millis
    revision: int = 0
    """Counts the updates, so that the same reading gives a changed rule a different alert."""
    state: RuleState = msgspec.field(default_factory=RuleState)

    @property
    def selects_source(self) -> bool:
        """Whether the rule follows the location's current conditions, whichever source they come from."""
        return not (self.station or self.criterion.forecast_hours)

    def watches_same_as(self, other: "Rule") -> bool:
        """Returns whether the two rules would raise and end their alerts at the same times."""
        same_target = (self.location, self.station) == (other.location, other.station)
        return same_target and self.criterion.in_metric() == other.criterion.in_metric()

    def begin_episode(self, finding: Finding, updated_at: Millis) -> Change:
        self.state.episode_count += 1
        # Nothing in the id depends on when the worker ran, so a replay after a crash gives the same one.
        id = private_alert_id(self.id, self.revision, self.state.episode_count, finding.time)
        episode = Episode(id, finding.time, updated_at, finding, finding)
        self.state.episode, self.state.since = episode, None
        return Change(AlertChange.RAISED, self.alert(episode))

    def update_episode(self, episode: Episode, time: Millis) -> Change:
        episode.updated_at, episode.notified = max(time, episode.updated_at), episode.finding
        return Change(AlertChange.UPDATED, self.alert(episode))

    def end_episode(self, time: Millis, reason: EndReason) -> list[Change]:
        """Ends the active alert, if there is one."""
        episode, self.state.episode, self.state.since = self.state.episode, None, None
        if episode is None:
            return []
        time = max(time, episode.updated_at)
        ended = replace(self.alert(episode), updated_at=time, ends_at=time, end_reason=reason)
        return [Change(AlertChange.ENDED, ended)]

    def alert(self, episode: Episode) -> Alert:
        write = wording(self.name, self.place, self.time_zone, self.criterion, episode.finding)
        own = write(self.criterion.units)
        return Alert(
            id=episode.id,
            episode_id=episode.id,
            location=self.location,
            kind=AlertKind.RULE,
            severity=self.severity,
            headline=own.headline,
            description=own.description,
            source=episode.finding.source,
            starts_at=episode.starts_at,
            updated_at=episode.updated_at,
            owner=Owner(self.user, f"{ID_PREFIX}:{self.id}", self.name, self.time_zone),
            wordings=other_wordings(write, self.criterion.units),
        )
