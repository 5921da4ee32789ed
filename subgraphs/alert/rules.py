"""Users' alert rules: their GraphQL types, queries and mutations."""

import secrets
from collections.abc import Callable
from typing import NamedTuple, Self

import strawberry
from sqlalchemy import Connection

from core import clock, work
from core.clock import Millis
from core.errors import BadInputError
from core.rates.rate import Rate
from core.text import check_visible, has_control_character
from core.weather import measurements
from core.weather.current import STALE_AFTER
from core.weather.rules.criteria import FORECAST_MEASUREMENTS, SUMMABLE_KINDS, checked_criterion
from core.weather.rules.records import ID_PREFIX, Rule, RuleStatus
from core.weather.rules.templates import TEMPLATES
from core.weather.rules.values import CHANNEL_PATTERNS
from stores import demand, locations
from stores.alerts import rules
from stores.alerts.rule_reviews import Review
from stores.stations import registry
from stores.users import profiles
from subgraphs.alert.types import Alert, Info, Location
from subgraphs.shared.access import require_self, require_user, signed_in
from subgraphs.shared.alerts import Severity
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text, none_if_unset
from subgraphs.shared.errors import limit_exceeded, not_found
from subgraphs.shared.lookups import require_locations
from subgraphs.shared.nodes import node_id, node_key
from subgraphs.shared.schema import assumed_size
from subgraphs.shared.weather import Units

MAX_NAME_LENGTH = 100
# Starting a rule replays its source's recent readings, and live ones wait meanwhile.
SAVES = Rate(300, 3600)
# The charges to the request's CPU budget, in units of about one microsecond.
RULE_WORK, ALERT_WORK, WRITE_WORK = 30, 150, 10_000

strawberry.enum(
    RuleStatus,
    name="AlertRuleStatus",
    description="What a rule is compared with at present: readings (MEASURED), a model's estimate because "
    "nothing nearby measures the value (ESTIMATED), or the forecast. With NO_DATA it cannot raise an alert.",
)


@strawberry.input(description="Give `locationId` or `stationId`, and `above` or `below`.")
class AlertRuleInput:
    name: str
    location_id: strawberry.ID | None = strawberry.UNSET
    station_id: strawberry.ID | None = strawberry.UNSET
    measurement: str = strawberry.field(
        description="A measurement's name, such as `temperature`, `soilMoisture.2` or `custom.riverLevel`."
    )
    above: float | None = strawberry.UNSET
    below: float | None = strawberry.UNSET
    units: Units = Units.METRIC
    for_minutes: int = strawberry.field(
        default=0, description="How long the condition must hold before the alert is raised."
    )
    sum_minutes: int | None = strawberry.field(
        default=strawberry.UNSET, description="Compares the total over this window, as for rain."
    )
    forecast_hours: int | None = strawberry.field(
        default=strawberry.UNSET, description="Compares the forecast this far ahead, and not the readings."
    )
    severity: Severity = Severity.MODERATE


class _Shown(NamedTuple):
    rule: Rule
    status: RuleStatus


@strawberry.type(description="A user's own condition for an alert. Only that user can see it or its alerts.")
class AlertRule:
    id: strawberry.ID
    name: str
    location: Location | None = strawberry.field(
        description="For a rule on a station, the station's location."
    )
    station_id: strawberry.ID | None
    station_name: str | None
    measurement: str
    above: float | None
    below: float | None
    units: Units = strawberry.field(description="The units of `above`, `below` and `margin`.")
    unit: str | None
    margin: float = strawberry.field(
        description="How far the value must come back from the threshold to end the alert."
    )
    for_minutes: int
    sum_minutes: int | None
    forecast_hours: int | None
    severity: Severity
    status: RuleStatus
    source: str | None = strawberry.field(
        description="The station or provider whose readings the rule follows."
    )
    rule: strawberry.Private[Rule]

    @strawberry.field
    def active_alert(self) -> Alert | None:
        if (episode := self.rule.state.episode) is None:
            return None
        work.spend(ALERT_WORK)
        return Alert.from_record(self.rule.alert(episode))

    @classmethod
    def from_record(cls, shown: _Shown) -> Self:
        rule, criterion = shown.rule, shown.rule.criterion
        return cls(
            rule=rule,
            id=node_id(ID_PREFIX, rule.id),
            name=rule.name,
            location=Location(id=strawberry.ID(rule.location)),
            station_id=node_id("station", rule.station) if rule.station else None,
            station_name=rule.place if rule.station else None,
            measurement=criterion.measurement,
            above=criterion.threshold if criterion.is_above else None,
            below=None if criterion.is_above else criterion.threshold,
            units=Units(criterion.units),
            unit=measurements.kind_of(criterion.measurement).symbol_in(criterion.units),
            margin=criterion.margin,
            for_minutes=criterion.for_minutes,
            sum_minutes=criterion.sum_minutes or None,
            forecast_hours=criterion.forecast_hours or None,
            severity=rule.severity,
            status=shown.status,
            source=rule.state.source or None,
        )


@strawberry.type(description="A ready-made rule. Add `locationId` or `stationId` to create it.")
class AlertRuleTemplate:
    name: str
    description: str
    measurement: str
    above: float | None
    below: float | None
    for_minutes: int
    sum_minutes: int | None
    forecast_hours: int | None
    severity: Severity


@strawberry.type(description="A kind of measurement that a rule can be on.")
class MeasurementKind:
    name: str = strawberry.field(
        description="`custom` needs a name after a dot, and any kind may have a channel."
    )
    label: str
    unit: str | None
    summable: bool = strawberry.field(description="Whether a rule may have `sumMinutes`.")
    forecastable: bool = strawberry.field(description="Whether a rule may have `forecastHours`.")
    is_flag: bool = strawberry.field(description="Whether its only values are 0 and 1.")
    covers_channels: bool = strawberry.field(
        description="Whether a rule without a channel watches all of a station's sensors of this kind."
    )


@strawberry.type
class UserRules:
    """The fields that `User` inherits for rules."""

    id: strawberry.ID

    @strawberry.field(description="Oldest first.", directives=[signed_in(), assumed_size(10)])
    async def alert_rules(self, info: Info) -> list[AlertRule] | None:
        user = require_self(info, self.id).key

        def read(connection: Connection) -> list[_Shown]:
            return _with_statuses(connection, rules.of_user(connection, user), clock.now())

        shown = await info.context.database.read(read)
        work.spend(RULE_WORK * len(shown))
        return [AlertRule.from_record(entry) for entry in shown]


@strawberry.type
class RuleQueries:
    @strawberry.field(directives=[assumed_size(len(TEMPLATES))])
    def alert_rule_templates(self, units: Units = Units.METRIC) -> list[AlertRuleTemplate] | None:
        work.spend(RULE_WORK * len(TEMPLATES))
        return [
            AlertRuleTemplate(
                name=template.name,
                description=template.description,
                measurement=(criterion := template.criterion_in(units.value)).measurement,
                above=criterion.threshold if criterion.is_above else None,
                below=None if criterion.is_above else criterion.threshold,
                for_minutes=criterion.for_minutes,
                sum_minutes=criterion.sum_minutes or None,
                forecast_hours=criterion.forecast_hours or None,
                severity=template.severity,
            )
            for template in TEMPLATES
        ]

    @strawberry.field(directives=[assumed_size(len(measurements.MEASUREMENT_KINDS))])
    def measurement_kinds(self, units: Units = Units.METRIC) -> list[MeasurementKind] | None:
        work.spend(3 * len(measurements.MEASUREMENT_KINDS))
        return [
            MeasurementKind(
                name=name,
                label=kind.label,
                unit=kind.symbol_in(units.value),
                summable=name in SUMMABLE_KINDS,
                forecastable=name in FORECAST_MEASUREMENTS,
                is_flag=kind.is_flag,
                covers_channels=name in CHANNEL_PATTERNS,
            )
            for name, kind in measurements.MEASUREMENT_KINDS.items()
        ]


@strawberry.type
class RuleMutations:
    @strawberry.field(
        description="Adds a rule. If its condition already holds, its alert is raised at once.",
        directives=[signed_in()],
    )
    async def create_alert_rule(self, info: Info, input: AlertRuleInput) -> AlertRule:
        return await _put_rule(info, None, input)

    @strawberry.field(
        description="Replaces a rule. If more than its name, severity or units change, its active alert is "
        "cancelled and the rule starts again.",
        directives=[signed_in()],
    )
    async def update_alert_rule(self, info: Info, id: strawberry.ID, input: AlertRuleInput) -> AlertRule:
        return await _put_rule(info, id, input)

    @strawberry.field(description="Deletes a rule, and cancels its active alert.", directives=[signed_in()])
    async def delete_alert_rule(self, info: Info, id: strawberry.ID) -> strawberry.ID:
        user, connections = require_user(info).key, info.context.connections
        key = node_key(ID_PREFIX, id)

        def delete(connection: Connection) -> None:
            rules.lock(connection)
            review = Review(connection, connections.settings, clock.now(), [_own_rule(connection, user, key)])
            review.stop(review.stored[key])
            connections.log.stage(connection, review.save())

        await work.checkpoint(WRITE_WORK)
        await connections.database.write(delete)
        return node_id(ID_PREFIX, key)


async def _put_rule(info: Info, id: str | None, input: AlertRuleInput) -> AlertRule:
    """Updates the rule with this id, or creates one."""
    identity, connections = require_user(info), info.context.connections
    key = None if id is None else node_key(ID_PREFIX, id)
    build = _checked_input(input)

    def write(connection: Connection) -> _Shown:
        is_new_user = profiles.ensure(connection, identity, clock.now())
        if key is None and rules.count_of_user(connection, identity.key) >= rules.MAX_RULES:
            raise limit_exceeded(f"You can have at most {rules.MAX_RULES} rules; delete one first.")
        rules.lock(connection)
        now, old = clock.now(), None if key is None else _own_rule(connection, identity.key, key)
        rule = build(connection, identity.key, now)
        if old:
            rule.id, rule.created_at, rule.revision = old.id, old.created_at, old.revision + 1
            review = Review(connection, connections.settings, now, [old, rule])
            review.replace(review.stored[old.id], rule)
        else:
            review = Review(connection, connections.settings, now, [rule])
            review.start(rule)
        connections.log.stage(connection, review.save())
        if is_new_user:
            profiles.stage_invalidation(connection, connections.log, identity.key)
        return _with_statuses(connection, [rule], now)[0]

    await work.checkpoint(WRITE_WORK)
    # This has its own transaction, so that the limits' lock is not held during the replay.
    await connections.database.write(_count_save, identity.id)
    return AlertRule.from_record(await connections.database.write(write))


def _count_save(connection: Connection, user_id: str) -> None:
    demand.lock(connection, ())
    if not demand.take_from_limit(connection, f"rules {user_id}", 1, SAVES, clock.now()):
        raise limit_exceeded(
            f"You can create or update rules {SAVES.requests} times an hour; try again later."
        )


def _own_rule(connection: Connection, user: str, key: str) -> Rule:
    rule = rules.by_ids(connection, [key]).get(key)
    # Somebody else's rule gets the same error, so that nobody can tell that it exists.
    if rule is None or rule.user != user:
        raise not_found("There is no rule with this id; `me { alertRules { id } }` lists yours.")
    return rule


def _checked_input(input: AlertRuleInput) -> Callable[[Connection, str, Millis], Rule]:
    """Validates what needs no database, and returns a function that builds the rule for a user."""
    name = checked_text("name", input.name, MAX_NAME_LENGTH).strip()
    check_visible("`name`", name)
    if has_control_character(name):
        raise BadInputError("`name` must be one line, without control characters")
    location_id, station_id = none_if_unset(input.location_id), none_if_unset(input.station_id)
    if (location_id is None) == (station_id is None):
        raise BadInputError("give exactly one of `locationId` and `stationId`")
    target = checked_text(
        "stationId" if location_id is None else "locationId", location_id or station_id or "", MAX_ID_LENGTH
    )
    criterion = checked_criterion(
        input.measurement,
        above=none_if_unset(input.above),
        below=none_if_unset(input.below),
        units=input.units.value,
        for_minutes=input.for_minutes,
        sum_minutes=none_if_unset(input.sum_minutes),
        forecast_hours=none_if_unset(input.forecast_hours),
    )

    def build(connection: Connection, user: str, now: Millis) -> Rule:
        if station_id is None:
            [location] = require_locations(connection, [target])
            code, place = None, location.name
        else:
            station = _active_station(connection, node_key("station", target))
            location = locations.by_ids(connection, [station.location])[station.location]
            code, place = station.code, station.name or station.code
        id = secrets.token_hex(12)
        return Rule(
            id, user, name, input.severity, criterion, location.id, code, place, location.time_zone, now
        )

    return build


def _active_station(connection: Connection, code: str) -> registry.Station:
    if (station := registry.stations_by_code(connection, [code]).get(code)) is None:
        raise not_found(f"There is no station {code!r:.80}.")
    if station.revoked:
        raise BadInputError(f"station {code} is revoked, so it sends no readings")
    return station


def _with_statuses(connection: Connection, shown: list[Rule], now: Millis) -> list[_Shown]:
    by_source = rules.series_by_source(connection, {key for rule in shown if (key := rules.source_of(rule))})

    def status(rule: Rule) -> RuleStatus:
        if (key := rules.source_of(rule)) is None:
            modelled = RuleStatus.FORECAST if rule.criterion.forecast_hours else RuleStatus.ESTIMATED
            return modelled if rule.state.has_model_data else RuleStatus.NO_DATA
        series = by_source[key].series_of(rule) if key in by_source else None
        is_fresh = (
            series and series.newest and now - series.newest.time <= max(STALE_AFTER, by_source[key].max_gap)
        )
        return RuleStatus.MEASURED if is_fresh else RuleStatus.NO_DATA

    return [_Shown(rule, status(rule)) for rule in shown]
