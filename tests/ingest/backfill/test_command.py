"""Tests what `barograph backfill` requests and prints. No server is running."""

import re

import pytest

from core.clock import DAY, MINUTE

LONDON, HONOLULU = "2643743", "geo:21.31,-157.86"
YEAR_2020 = ("backfill", LONDON, "--from", "2020-01-01", "--to", "2020-12-31")


def requested_ranges(providers):
    """Returns and forgets the UTC days of the requests so far."""
    requests = providers.requests.pop("archive", [])
    return [(request.query["start_date"], request.query["end_date"]) for request in requests]


def test_bad_input_is_explained_before_anything_is_requested(cli, providers):
    for arguments, message in [
        ([LONDON, "--from", "1939-12-31"], "the archive begins on 1940-01-01"),
        ([LONDON, "--from", "2020-02-30"], "'2020-02-30' is not a date"),
        ([LONDON, "--from", "2020-01-02", "--to", "2020-01-01"], "is after --to"),
        ([LONDON, "--from", "2020-01-01", "--to", "9999-12-31"], "--to 9999-12-31 is in the future"),
        ([LONDON, "--from", "2026-06-21"], "is in the future"),
        ([LONDON, "Paris, France", "--from", "2020-01-01"], "did you mean 2988507 (Paris, "),
        (["44.43,-110.59", "--from", "2020-01-01"], "did you mean geo:44.43,-110.59?"),
        (["geo:91,0", "--from", "2020-01-01"], "latitude must be from -90 to 90"),
        (["qqqqzz\x00", "--from", "2020-01-01"], "give a GeoNames id"),
        ([LONDON] * 1001 + ["--from", "2020-01-01"], "at most 1,000 locations"),
    ]:
        status, _, errors = cli.run("backfill", *arguments)
        assert status == 1
        assert message in errors
    assert not providers.requests["archive"]


def test_every_kind_of_location_is_fetched_once_however_it_is_spelt(cli, providers):
    cli.run("station", "add", "mast", "--name", "Mast", "--lat", "10", "--lon", "20")
    ids = [LONDON, "egll", "EGLL", "mast", "geo:-33.87,-70.65", "geo:-33.8712,-70.65"]

    status, output, _ = cli.run("backfill", *ids, "--from", "2020-01-01", "--to", "2020-01-02")

    assert status == 0
    assert "Stored 192 hourly readings for 8 days" in output
    assert [request.query["latitude"] for request in providers.requests["archive"]][2:] == [
        "10.0000",
        "-33.8700",
    ]


def test_the_calls_and_the_wait_are_announced_rightly_and_the_quota_is_never_exceeded(cli, time, providers):
    providers.quotas = {"minute": 60, "hour": 500}
    cli.set(open_meteo_quota="60/minute,500/hour")
    assert "Would fetch 366 days" in cli.run(*YEAR_2020, "--dry-run")[1]
    assert not providers.requests["archive"]

    status, output, progress = cli.run(*YEAR_2020)

    assert (status, providers.refused) == (0, 0)
    assert providers.url.removeprefix("http://") in output
    assert "non-commercial" in output
    requests, calls = re.search(r"takes (\d+) requests, .* counts as (\d+) calls", output).groups()
    assert int(requests) == len(providers.requests["archive"])
    assert 0 <= int(calls) - providers.calls < 1
    seconds = int(re.search(r"quota takes about (\d+) seconds", output)[1])
    assert seconds - 1 < sum(time.waits) / 1000 <= seconds
    assert "100%  London: " in progress


def test_a_second_run_fetches_only_the_days_that_are_missing(cli, time, providers):
    cli.backfill(HONOLULU, "2020-03-10", "2020-03-20")
    assert requested_ranges(providers) == [("2020-03-10", "2020-03-21")]

    assert "Skipping 11 days" in cli.backfill(HONOLULU, "2020-03-01", "2020-03-31")
    assert requested_ranges(providers) == [("2020-03-01", "2020-03-10"), ("2020-03-21", "2020-04-01")]

    assert "nothing to fetch" in cli.backfill(HONOLULU, "2020-03-05", "2020-03-25")
    cli.run("readings", "delete", "--backfill", HONOLULU, "--from", "2020-03-15T09:00", "--to", "2020-03-16")
    time.now += 1
    cli.backfill(HONOLULU, "2020-03-01", "2020-03-31")
    cli.backfill(HONOLULU, "2020-03-01", "2020-03-31")
    assert requested_ranges(providers) == [("2020-03-15", "2020-03-17")]

    cli.backfill(HONOLULU, "2020-03-01", "2020-03-31", "--again")
    assert requested_ranges(providers) == [("2020-03-01", "2020-04-01")]


@pytest.mark.parametrize("cause", ["quota", "Ctrl-C"])
def test_a_run_that_stops_early_is_resumed_where_it_stopped(cli, time, providers, cause):
    def press_ctrl_c():
        raise KeyboardInterrupt

    if cause == "quota":
        providers.quotas = {"day": 15}
    else:
        time.while_waiting = press_ctrl_c
    status, output, errors = cli.run(*YEAR_2020)

    assert status == (1 if cause == "quota" else 130)
    assert "Stored 6,623 hourly readings for 276 days" in output
    assert "Run the command again" in output
    assert ("Daily API request limit" in errors) == (cause == "quota")

    providers.quotas, time.while_waiting = {}, lambda: None
    requested_ranges(providers)
    assert "for 90 days" in cli.run(*YEAR_2020)[1]
    assert requested_ranges(providers) == [("2020-10-02", "2021-01-01")]


def test_days_that_the_archive_lacks_or_that_have_not_ended_are_left_to_a_later_run(cli, providers):
    # In Honolulu it is 02:00 on 20 June, and the archive ends at 14:00 on 14 June.
    output = cli.backfill(HONOLULU, "2026-06-12")
    assert "Stored 48 hourly readings for 2 days" in output
    assert "does not have 2026-06-14 to 2026-06-19 for" in output

    # Now it has even the rest of today, from a forecast.
    providers.archive_delay_days = -2
    output = cli.backfill(HONOLULU, "2026-06-12", "2026-06-20")
    assert "Stored 144 hourly readings for 6 days" in output
    assert "does not have 2026-06-20 for" in output
    assert "is today" in cli.run("backfill", HONOLULU, "--from", "2026-06-20")[2]


@pytest.mark.parametrize("status", [503, 429])
def test_a_passing_failure_is_retried(cli, time, providers, status):
    providers.fail["archive"] = status
    time.while_waiting = lambda: len(time.waits) == 2 and providers.fail.clear()

    exit_status, output, errors = cli.run("backfill", LONDON, "--from", "2020-01-01", "--to", "2020-01-01")

    assert exit_status == 0
    assert "Stored 24 hourly readings" in output
    assert errors.count(f"HTTP {status}") == 2
    first, second, _ = providers.requests["archive"]
    assert status == 503 or second.time // MINUTE > first.time // MINUTE


def test_a_long_outage_ends_the_run_after_waits_that_grow(cli, time, providers):
    providers.fail["archive"] = 502

    status, _, errors = cli.run("backfill", LONDON, "--from", "2020-01-01", "--to", "2020-01-01")

    assert status == 1
    assert "failed 7 times in a row: HTTP 502" in errors
    assert len(time.waits) == 6
    assert time.waits == sorted(set(time.waits))


def test_a_wrong_key_or_plan_stops_the_run_at_once_without_showing_the_key(cli, providers):
    providers.key, providers.key_includes_archive = "right-secret", False
    for key, message in [
        ("wrong-secret", "check BAROGRAPH_OPEN_METEO_KEY"),
        ("right-secret", "does not include"),
    ]:
        cli.set(open_meteo_key=key)
        status, output, errors = cli.run(*YEAR_2020)
        assert status == 1
        assert message in errors
        assert "secret" not in output + errors
        assert len(requested_ranges(providers)) == 1

    providers.key_includes_archive = True
    assert "Stored 8,784 hourly readings" in cli.run(*YEAR_2020)[1]


def test_a_key_that_an_error_page_quotes_is_hidden(cli, providers):
    providers.key, providers.fail["archive"] = "Gateway", 502
    cli.set(open_meteo_key=providers.key)

    errors = cli.run(*YEAR_2020)[2]

    assert errors.count("HTTP 502 Bad [key]") == 7


def test_a_small_town_is_found_before_a_server_has_loaded_it(cli):
    cli.set(min_population=14_900)

    _, output, progress = cli.run("backfill", "10345364", "--from", "2020-01-01", "--to", "2020-01-01")

    assert "Loading the small towns" in output
    assert "Headstone: 2020-01-01" in progress


def test_a_key_selects_the_customer_host(cli, monkeypatch):
    monkeypatch.delenv("BAROGRAPH_OPEN_METEO_ARCHIVE_URL")
    # A dry run contacts nobody. Should that break, the test must still not reach the real service.
    monkeypatch.delattr("ingest.backfill.archive.fetch_url")
    assert "at archive-api.open-meteo.com" in cli.run(*YEAR_2020, "--dry-run")[1]
    cli.set(open_meteo_key="a-secret")
    assert "at customer-archive-api.open-meteo.com" in cli.run(*YEAR_2020, "--dry-run")[1]


def test_retention_causes_a_warning_and_expired_days_are_fetched_again(cli, time, providers):
    cli.set(keep_readings_days=2, keep_daily_days=30)
    recent = "2026-06-01"
    assert "warning" not in cli.run("backfill", LONDON, "--from", recent, "--to", recent)[2]
    errors = cli.run("backfill", LONDON, "--from", "2020-01-01", "--to", "2020-01-01")[2]
    assert "BAROGRAPH_KEEP_DAILY_DAYS is 30" in errors
    assert "deleted 2 days after" in errors
    assert "nothing to fetch" in cli.backfill(LONDON, "2020-01-01", "2020-01-01")

    time.now += 3 * DAY
    assert "nothing to fetch" in cli.backfill(LONDON, recent, recent)
    assert "Stored 24" in cli.backfill(LONDON, "2020-01-01", "2020-01-01")


def test_deleting_needs_exactly_one_of_a_station_and_a_backfill(cli):
    for flags in ([], ["--station", "mast", "--backfill", LONDON]):
        status, _, errors = cli.run(
            "readings", "delete", *flags, "--from", "2020-01-01", "--to", "2020-01-01"
        )
        assert status == 1
        assert "either --station ID or --backfill LOCATION" in errors
