"""The chaos suite's correctness checks. They compare what clients sent and received with what was expected,
and each yields a description of every problem that it finds.
"""

from collections import Counter
from typing import NamedTuple


class AlertKey(NamedTuple):
    """The fields that identify an alert event in the audit."""

    location: str
    kind: str
    change: str


def alert_key(event):
    return AlertKey((event["alert"]["location"] or {}).get("id"), event["alert"]["kind"], event["change"])


def exactly_once(subject, expected, actual):
    """Checks that `actual` holds every expected item exactly once, and nothing else."""
    counts, expected = Counter(actual), set(expected)
    mismatches = {
        "lost": [item for item in expected if item not in counts],
        "doubled": [item for item, count in counts.items() if count > 1],
        "false": [item for item in counts if item not in expected],
    }
    for problem, items in mismatches.items():
        if items:
            yield f"{subject}: {len(items)} {problem}, such as {min(map(str, items))}"


def readings(code, acknowledged, stored):
    """Checks that a station's acknowledged readings are each stored once. Every reading has 1 mm of rain, so
    the hourly and daily totals must equal the number of readings.
    """
    times = [reading["time"] for reading in acknowledged]
    yield from exactly_once(f"the readings of {code}", times, (point["time"] for point in stored["raw"]))
    for step in ("hours", "days"):
        if (rain := sum(period["precipitation"] or 0 for period in stored[step])) != len(times):
            yield f"the {step} of {code} hold {rain:g} mm of rain, not {len(times)}"


def alerts(listener, expected, events):
    """Checks that a listener received each expected alert event once, in cursor order."""
    yield from exactly_once(f"alerts by {listener}", expected, map(alert_key, events))
    cursors = [int(event["cursor"]) for event in events]
    if cursors != sorted(cursors):
        yield f"alerts by {listener} came out of order"


def hangs(calls):
    """Checks that no request exceeded the time limit for its type."""
    slowest = {call.kind.name: call for call in sorted(calls, key=lambda call: call.seconds)}
    for name, call in slowest.items():
        if call.seconds > call.kind.time_limit:
            yield f"{name} hung for {call.seconds:.1f} s, past its bound of {call.kind.time_limit} s"


def unexpected_failures(calls, *components):
    """Checks that no request failed unless it depends on one of the components that were down."""
    failed = [call for call in calls if call.failure and not any(map(call.needs, components))]
    reasons = {call.kind.name: call.failure for call in reversed(failed)}
    for name, count in Counter(call.kind.name for call in failed).items():
        yield f"{name} does not need {' or '.join(components)}, but {count} failed: {reasons[name]}"
