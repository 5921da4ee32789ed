"""Compares what clients sent and were told with what they should have been. Each function yields faults."""

from collections import Counter
from typing import NamedTuple


class Told(NamedTuple):
    location: str
    kind: str
    change: str


def told(event):
    return Told((event["alert"]["location"] or {}).get("id"), event["alert"]["kind"], event["change"])


def each_once(subject, due, found):
    counts, due = Counter(found), set(due)
    wrong = {
        "lost": [one for one in due if one not in counts],
        "doubled": [one for one, count in counts.items() if count > 1],
        "false": [one for one in counts if one not in due],
    }
    for fault, some in wrong.items():
        if some:
            yield f"{subject}: {len(some)} {fault}, such as {min(map(str, some))}"


def readings(code, acknowledged, stored):
    """Every reading has 1 mm of rain."""
    times = [reading["time"] for reading in acknowledged]
    yield from each_once(f"the readings of {code}", times, (point["time"] for point in stored["raw"]))
    for step in ("hours", "days"):
        if (rain := sum(one["precipitation"] or 0 for one in stored[step])) != len(times):
            yield f"the {step} of {code} hold {rain:g} mm of rain, not {len(times)}"


def alerts(listener, due, events):
    yield from each_once(f"alerts by {listener}", due, map(told, events))
    cursors = [int(event["cursor"]) for event in events]
    if cursors != sorted(cursors):
        yield f"alerts by {listener} came out of order"


def hangs(calls):
    slowest = {call.kind.name: call for call in sorted(calls, key=lambda call: call.seconds)}
    for name, call in slowest.items():
        if call.seconds > call.kind.bound:
            yield f"{name} hung for {call.seconds:.1f} s, past its bound of {call.kind.bound} s"


def needless_failures(calls, *parts):
    failed = [call for call in calls if call.failure and not any(map(call.needs, parts))]
    reasons = {call.kind.name: call.failure for call in reversed(failed)}
    for name, count in Counter(call.kind.name for call in failed).items():
        yield f"{name} does not need {' or '.join(parts)}, but {count} failed: {reasons[name]}"
