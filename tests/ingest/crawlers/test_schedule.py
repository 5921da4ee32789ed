from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

import pytest

from core.clock import DAY, HOUR, MINUTE, SECOND
from core.settings.providers import parse_quotas
from ingest.crawlers.client import Response
from ingest.crawlers.provider import Provider
from ingest.crawlers.schedule import Schedule, make_plan
from stores.providers import CrawlState, RateState

START = 20_000 * DAY


def plan_for(count, quotas="off", **provider_fields):
    return make_plan(
        Provider("some", 10 * MINUTE, parse_quotas(quotas.split()), None, None, **provider_fields), count
    )


def requests(plan, span, respond=lambda time, ids: Response(200)):
    """Simulates a crawl, and returns the time and the location ids of each request."""
    schedule = Schedule(plan, RateState(), [CrawlState(str(n)) for n in range(plan.count)])
    sent, now = [], START
    while (now := max(now, schedule.next_request_at())) < START + span:
        batch = schedule.take_batch(now)
        sent.append((now - START, [visit.location for visit in batch]))
        response = respond(*sent[-1])
        (schedule.fail if response.error else schedule.succeed)(batch, response, now)
    return sent


def refresh_intervals(sent):
    """Returns the distinct intervals between two requests for the same location."""
    times = defaultdict(list)
    for time, ids in sent:
        for id in ids:
            times[id].append(time)
    return {after - before for location_times in times.values() for before, after in pairwise(location_times)}


def test_ten_thousand_locations_are_spread_evenly_over_ten_minutes():
    sent = requests(plan_for(10_000, "20/second"), 30 * MINUTE)

    assert set(Counter(time // MINUTE for time, _ in sent).values()) == {1000}
    assert refresh_intervals(sent) == {10 * MINUTE}


def test_new_locations_are_requested_at_once_and_then_evenly_spaced():
    sent = requests(plan_for(100, batch_size=30), HOUR)

    assert [time for time, _ in sent[:4]] == [0, SECOND, 2 * SECOND, 3 * SECOND]
    assert {len(ids) for _, ids in sent} == {25}
    assert {after - before for (before, _), (after, _) in pairwise(sent[4:])} == {150 * SECOND}


@pytest.mark.parametrize("failing", [False, True])
@pytest.mark.parametrize("quotas", ["600/minute 5000/hour 10000/day", "10/hour", "50/minute 9000/day"])
def test_no_window_holds_more_than_its_quota(quotas, failing):
    plan = plan_for(1000, quotas, batch_size=25, calls_per_location=1.8)

    sent = requests(plan, 2 * DAY, lambda *_: Response(400, error="no") if failing else Response(200))

    times = [time for time, _ in sent]
    spent = [0, *accumulate(1.8 * len(ids) for _, ids in sent)]
    shares = [
        (spent[bisect_left(times, time + quota.window)] - spent[n]) / quota.calls
        for quota in plan.provider.quotas
        for n, time in enumerate(times)
    ]
    assert 0.8 < max(shares) <= 1 + 1e-9


def test_a_list_beyond_the_quota_is_refreshed_as_often_as_announced():
    plan = plan_for(1000, "10000/day", batch_size=25, calls_per_location=1.8)

    assert plan.quota_warning == (
        "a quota of 10,000 calls a day cannot cover 1,000 locations every 10 minutes, "
        "so each is refreshed every 4.8 hours instead; 34 locations would fit"
    )
    assert {round(wait / HOUR, 1) for wait in refresh_intervals(requests(plan, 2 * DAY)[80:])} == {4.8}
    assert plan_for(34, "10000/day", batch_size=25, calls_per_location=1.8).quota_warning is None


@pytest.mark.parametrize("status", [400, 500, None])
def test_a_location_that_fails_its_batch_does_not_delay_the_others_for_long(status):
    def respond(_, ids):
        return Response(status, error="no") if "0" in ids else Response(200)

    sent = requests(plan_for(25, batch_size=25), 2 * HOUR, respond)

    good = [(time, ids) for time, ids in sent if "0" not in ids]
    assert len({id for time, ids in good if time < 2 * MINUTE for id in ids}) == 24
    assert max(refresh_intervals(good)) <= 11 * MINUTE
    assert {len(ids) for time, ids in sent if time > HOUR} == {1, 24}


def test_a_location_that_is_always_forbidden_does_not_keep_the_provider_paused():
    def respond(_, ids):
        return Response(403, error="no", affects_all_locations=True) if ids == ["0"] else Response(200)

    sent = requests(plan_for(5), 4 * HOUR, respond)

    assert max(refresh_intervals([(time, ids) for time, ids in sent if time > HOUR])) <= 12 * MINUTE


def test_batches_return_to_full_size_after_an_outage():
    def respond(time, _):
        return Response(503, error="down") if time < 2 * HOUR else Response(200)

    sent = requests(plan_for(100, batch_size=25), 4 * HOUR, respond)

    assert len([time for time, _ in sent if time < 2 * HOUR]) < 20
    assert len({id for time, ids in sent if 2 * HOUR <= time < 2 * HOUR + 12 * MINUTE for id in ids}) == 100
    assert {len(ids) for time, ids in sent if time > 3 * HOUR} == {25}
