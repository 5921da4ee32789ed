"""Measures how much CPU time 100,000 alert rules over 10,000 stations add to a reading.

One installation receives single readings over HTTP: first without rules, then with them, and then without
them again. The CPU time is that of all its processes, until every worker has committed its offset past the
last reading. In a trial half of the stations report once each, so no state is still in memory.

Each station has ten rules of ten users, with durations, totals and derived values. Two of them are on its
location. Their alerts are raised and ended as the weather has it, and that work is included.
"""

from functools import partial

import uvloop
from sqlalchemy import func, select

from barograph.admin.installation import open_without_setup
from benchmarks.results import NO_TARGET, Result, main_in_parts
from benchmarks.support.closed_loop import post, send_all
from benchmarks.support.installation import (
    MODES,
    TELEMETRY_PATH,
    VIEWS,
    cpu_seconds,
    cpu_since,
    running_installation,
    wait_for_checkpoints,
    warm_up,
)
from benchmarks.support.synthetic_weather import generate_series
from core import clock
from core.clock import DAY, MINUTE, SECOND
from core.weather.alerts import AlertKind, Severity
from core.weather.rules.criteria import checked_criterion
from core.weather.rules.readings import SourceSeries
from core.weather.rules.records import Rule, RuleState
from core.weather.rules.series import Amounts, Series
from stores.alerts import latest, rules

STATIONS = 10_000
TARGET_RATIO = 1.25
STATIONS_PER_WRITE = 500
CRITERIA = [
    checked_criterion("temperature", below=0),
    checked_criterion("temperature", above=95, units="IMPERIAL", for_minutes=30),
    checked_criterion("temperature", below=-5, for_minutes=60),
    checked_criterion("feelsLike", above=32),
    checked_criterion("humidity", above=98, for_minutes=120),
    checked_criterion("pressure", below=995),
    checked_criterion("windGust", above=10),
    checked_criterion("windSpeed", above=10, for_minutes=10),
    checked_criterion("precipitation", above=25, sum_minutes=60),
    checked_criterion("precipitation", above=50, sum_minutes=24 * 60),
]
RULES_ON_LOCATION = 2
# The weather is that of one fixed day, so that the share of rules with an alert is the same in every run.
WEATHER_START = 20_000 * DAY


def add_rules(connection, codes):
    """Stores the rules directly, because 100,000 mutations would take minutes."""
    added, sources = [], {}
    for code in codes:
        followed = sources[code, code] = SourceSeries("UTC")
        for index, criterion in enumerate(CRITERIA):
            id, station = f"{code}-{index}", None if index < RULES_ON_LOCATION else code
            rule = Rule(id, id, "Rule", Severity.MODERATE, criterion, code, station, code, "UTC", 0)
            rule.state = RuleState(code, code)
            if (series := followed.series_of(rule)) is None:
                series = Series(criterion.measurement, criterion.sum_minutes)
                series.amounts = Amounts() if series.has_memory else None
                followed.series.append(series)
            series.rule_count += 1
            added.append(rule)
    rules.put(connection, added)
    rules.put_series(connection, sources)


def remove_rules(connection, codes):
    rules.remove(connection, [f"{code}-{index}" for code in codes for index in range(len(CRITERIA))])
    rules.revise_series(connection, {(code, code): SourceSeries("UTC") for code in codes})


async def for_all_stations(settings, change, codes):
    async with open_without_setup(settings) as connections:
        for start in range(0, len(codes), STATIONS_PER_WRITE):
            await connections.database.write(change, codes[start : start + STATIONS_PER_WRITE])


async def count_alerts(settings):
    query = select(func.count()).where(latest.alerts.c.kind == AlertKind.RULE.value)
    async with open_without_setup(settings) as connections:
        return await connections.database.read_heavy(lambda connection: connection.scalar(query))


def build_rounds(api_keys, count):
    """Returns `count` lists of requests, a minute apart, each with one reading of every station."""
    shift = (clock.now() - count * MINUTE) // SECOND * SECOND - WEATHER_START
    by_station = []
    for seed, key in enumerate(api_keys):
        weather = generate_series(seed, WEATHER_START, MINUTE, count)
        bodies = weather._replace(times=weather.times + shift).bodies()
        by_station.append([post(TELEMETRY_PATH, body, key) for body in bodies])
    return list(zip(*by_station, strict=True))


def run_trial(deployment, requests):
    """Returns the CPU microseconds per reading."""
    before = cpu_seconds(deployment)
    uvloop.run(send_all(deployment.ports["gateway"], requests))
    uvloop.run(wait_for_checkpoints(deployment.settings, 120, VIEWS))
    return 1e6 * sum(cpu_since(deployment, before).values()) / len(requests)


def measure(mode: str, quick: bool) -> list[Result]:
    stations = STATIONS // 10 if quick else STATIONS
    with running_installation(mode, stations + 1) as (deployment, api_keys):
        uvloop.run(warm_up(deployment, *api_keys.popitem()))
        settings, codes, half = deployment.settings, list(api_keys), stations // 2
        first, second, third, fourth = build_rounds(api_keys.values(), 4)
        # A station's first reading creates its state, and its first with rules loads those. Neither counts.
        run_trial(deployment, first)
        before = run_trial(deployment, second[:half])
        uvloop.run(for_all_stations(settings, add_rules, codes))
        run_trial(deployment, [*third[:half], *second[half:]])
        with_rules = (run_trial(deployment, fourth[:half]) + run_trial(deployment, third[half:])) / 2
        if not (raised := uvloop.run(count_alerts(settings))):
            raise SystemExit("No rule raised an alert, so the rules may not have been evaluated.")
        uvloop.run(for_all_stations(settings, remove_rules, codes))
        baseline = (before + run_trial(deployment, fourth[half:])) / 2
    case = f"A reading with {len(CRITERIA) * stations:,} rules over {stations:,} stations, {mode}"
    is_met = with_rules <= TARGET_RATIO * baseline
    return [
        Result(
            case, "µs a reading", with_rules, f"at most {TARGET_RATIO} times", is_met, "No rules", baseline
        ),
        Result(f"{case}: alerts raised", "alerts", raised, NO_TARGET, True),
    ]


if __name__ == "__main__":
    main_in_parts({mode: partial(measure, mode) for mode in MODES})
