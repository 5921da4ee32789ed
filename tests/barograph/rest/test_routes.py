"""The REST routes for locations, history and saved locations, their errors, and their OpenAPI description."""

from typing import get_args
from urllib.parse import unquote

import pytest

from barograph.rest import models
from barograph.rest.routing import STATUS_BY_CODE
from gateway.errors import ErrorCode
from tests.access.table import API
from tests.barograph.rest.conftest import call, is_problem

pytestmark = pytest.mark.asyncio(loop_scope="module")

HISTORY = "/v1/locations/bay/historical?from=2024-03-01&to=2024-03-05"
MY_LOCATIONS = "/v1/users/me/locations"
JSON = {"Content-Type": "application/json"}


async def test_a_search_gives_the_best_match_first(site):
    results = (await call(site, "GET", "/v1/locations?search=london&first=2")).body
    assert [len(results), results[0]["id"], results[0]["timeZone"]] == [2, "2643743", "Europe/London"]
    in_canada = (await call(site, "GET", "/v1/locations?search=london&country=CA")).body
    assert {place["country"] for place in in_canada} == {"CA"}


async def test_the_largest_search_is_within_the_gateways_query_limits(site):
    assert len((await call(site, "GET", "/v1/locations?search=san&first=100")).body) == 100


async def test_a_search_by_coordinates_gives_the_nearest_with_its_weather(site):
    [bay] = (await call(site, "GET", "/v1/locations?latitude=0.3&longitude=6.7&radiusKm=1")).body
    assert (bay["id"], bay["current"]["temperature"]) == ("bay", 20)


async def test_a_location_has_its_weather_and_alerts_and_a_forecast_if_asked(site):
    bay = (await call(site, "GET", "/v1/locations/bay")).body
    assert (bay["current"]["temperature"], [alert["id"] for alert in bay["alerts"]]) == (20, ["alert:gale"])
    assert not {"forecast", "unavailable"} & bay.keys()
    bay = (await call(site, "GET", "/v1/locations/bay?forecast=true&units=imperial")).body
    assert (bay["current"]["temperature"], bay["current"]["units"], bay["forecast"]) == (68, "IMPERIAL", [])
    derived = {"feelsLike": 68, "dewPoint": None, "solarRadiation": None, "rainRate": None}
    assert {name: bay["current"][name] for name in derived} == derived


async def test_history_gives_the_days_with_readings(site):
    days = (await call(site, "GET", HISTORY)).body
    assert [(day["date"], day["high"], day["low"]) for day in days] == [
        ("2024-03-01", 10, -5),
        ("2024-03-02", 0, 0),
    ]


@pytest.mark.parametrize(("first", "last"), [("2022-03-03", "2026-03-01"), ("2019-03-01", "2024-03-03")])
async def test_years_of_history_have_each_day_once(site, first, last):
    # The first range is halved between the two days, and the second is the longest allowed.
    days = (await call(site, "GET", f"/v1/locations/bay/historical?from={first}&to={last}")).body
    assert [day["date"] for day in days if day["date"] < "2025"] == ["2024-03-01", "2024-03-02"]


async def test_history_as_csv_leaves_empty_what_was_not_measured(site):
    response = await call(site, "GET", f"{HISTORY}&format=csv&units=IMPERIAL")
    assert response.body.split("\r\n") == [
        "date,high,low,precipitation,condition,units",
        "2024-03-01,50.0,23.0,1.0,,IMPERIAL",
        "2024-03-02,32.0,32.0,,,IMPERIAL",
        "",
    ]


async def test_a_csv_with_all_columns_adds_the_other_fields_after_the_basic_ones(site):
    [day, _] = (await call(site, "GET", HISTORY)).body
    header, row, *_ = (await call(site, "GET", f"{HISTORY}&format=csv&columns=all")).body.split("\r\n")
    assert header.split(",") == list(day)
    assert row == f"2024-03-01,10.0,-5.0,25.4,,METRIC,{day['sunrise']},{day['sunset']},,,,,false"
    assert day["sunrise"].startswith("2024-03-01T05:4")


async def test_the_location_name_is_sanitized_in_the_download_file_name(site):
    response = await call(site, "GET", f"{HISTORY}&format=csv")
    kind, plain, full = response.headers["Content-Disposition"].split("; ")
    assert (kind, plain) == ("attachment", 'filename="bay_2024-03-01_2024-03-05.csv"')
    assert full.isascii()
    assert unquote(full) == "filename*=UTF-8''Bay-of-São-Tomé_2024-03-01_2024-03-05.csv"


@pytest.mark.parametrize(
    ("accept", "extra_query", "expected_type"),
    [
        ("text/csv", "", "text/csv"),
        ("text/csv, */*", "", "text/csv"),
        ("application/json;q=0.5, text/csv", "", "text/csv"),
        ("application/json, text/csv", "", "application/json"),
        ("text/csv;q=0", "", "application/json"),
        ("text/html,*/*;q=0.8", "", "application/json"),
        ("text/csv", "&format=json", "application/json"),
    ],
)
async def test_accept_chooses_csv_unless_format_overrides_it(site, accept, extra_query, expected_type):
    response = await call(site, "GET", HISTORY + extra_query, {"Accept": accept})
    assert response.type == expected_type
    assert "accept" in response.headers["Vary"]


async def test_a_user_saves_lists_and_removes_locations(site):
    ann = await site.auth_headers("ann")
    assert (await call(site, "GET", MY_LOCATIONS, ann)).body == []
    for location in ("bay", 2643743, "bay"):
        saved = await call(site, "POST", MY_LOCATIONS, ann, json={"location": location})
    assert (saved.status, [place["id"] for place in saved.body]) == (201, ["bay", "2643743"])
    assert (await call(site, "DELETE", "/v1/users/ann/locations/2643743", ann)).status == 204
    for headers in (ann, await site.auth_headers("root", ["admin"])):
        listed = await call(site, "GET", "/v1/users/user:ann/locations", headers)
        assert [(place["id"], place["current"]["temperature"]) for place in listed.body] == [("bay", 20)]
        assert listed.headers["Cache-Control"] == "private, no-cache"


async def test_only_an_operator_learns_that_a_user_does_not_exist(site):
    url = "/v1/users/ghost/locations"
    anonymous = await call(site, "GET", url)
    assert is_problem(anonymous, 401)
    assert anonymous.headers["WWW-Authenticate"].startswith("Bearer")
    assert is_problem(await call(site, "GET", url, await site.auth_headers("bob")), 403)
    assert is_problem(await call(site, "GET", url, await site.auth_headers("root", ["admin"])), 404, "ghost")


async def test_a_matching_etag_gets_304(site):
    etag = (await call(site, "GET", HISTORY)).headers["ETag"]
    assert (await call(site, "GET", HISTORY, {"If-None-Match": etag})).status == 304
    assert (await call(site, "GET", HISTORY, {"If-None-Match": etag, "Accept": "text/csv"})).status == 200


@pytest.mark.parametrize(
    ("url", "status", "fragment"),
    [
        ("/v1/nothing", 404, "/openapi.json"),
        ("/v1/locations/nowhere", 404, "'nowhere'"),
        ("/v1/locations/nowhere/historical?from=2024-03-01&to=2024-03-01", 404, "'nowhere'"),
        ("/v1/locations/bay?units=furlongs", 422, "`units`"),
        ("/v1/locations/bay/historical?from=2024-03-01", 422, "`to`"),
        ("/v1/locations/bay/historical?from=20240301&to=2024-03-02", 422, "such as 2026-03-01"),
        ("/v1/locations/bay/historical?from=2024-03-02&to=2024-03-01&format=csv", 422, "swap them"),
        ("/v1/locations/bay/historical?from=2000-01-01&to=2024-03-01", 422, "1,830"),
        ("/v1/locations?latitude=1", 422, "`longitude`"),
        ("/v1/locations?latitude=nan&longitude=1", 422, "`latitude`"),
        pytest.param(f"/v1/locations?search={'x' * 201}", 422, "200 characters", id="long search"),
    ],
)
async def test_a_wrong_url_gets_a_problem_that_names_the_cause(site, url, status, fragment):
    assert is_problem(await call(site, "GET", url), status, fragment)


@pytest.mark.parametrize(
    ("body", "status", "fragment"),
    [
        (b'{"location": "nowhere"}', 404, "nowhere"),
        (b'{"place": "bay"}', 422, "`location`"),
        (b'{"location": true}', 422, "`location`"),
        (b"", 422, "`body`"),
        (b"{", 400, "not JSON"),
        (b'{"location": "\\ud800"}', 400, "not JSON"),
        (b'{"location": "\xff"}', 400, "UTF-8"),
        pytest.param(b"[" * 9 + b"]" * 9, 400, "8 levels", id="deep"),
        pytest.param(b"[" * 30_000 + b"]" * 30_000, 400, "8 levels", id="very deep"),
        pytest.param(b" " * 65_537, 413, "65,536", id="large"),
    ],
)
async def test_a_wrong_body_gets_a_problem_that_names_the_cause(site, body, status, fragment):
    response = await call(site, "POST", MY_LOCATIONS, await site.auth_headers("cy") | JSON, data=body)
    assert is_problem(response, status, fragment)


async def test_a_form_body_is_rejected(site):
    response = await call(site, "POST", MY_LOCATIONS, await site.auth_headers("cy"), data={"location": "bay"})
    assert is_problem(response, 415, "application/json")


async def test_a_wrong_method_gets_405_with_every_allowed_method(site):
    response = await call(site, "PUT", MY_LOCATIONS)
    assert is_problem(response, 405)
    assert response.headers["Allow"] == "GET, POST"


async def test_a_bad_token_is_rejected_even_where_none_is_needed(site):
    assert is_problem(await call(site, "GET", "/v1/locations/bay", {"Authorization": "Bearer stale"}), 401)


async def test_every_error_code_has_a_status():
    assert STATUS_BY_CODE.keys() == set(ErrorCode)


@pytest.mark.parametrize(
    ("enum", "documented"),
    [
        ("Units", models.UnitSystem),
        ("ForecastStatus", models.ForecastStatus),
        ("LocationKind", models.LocationSummary.model_fields["kind"].annotation),
    ],
)
async def test_openapi_has_every_value_of_the_graphql_enums(enum, documented):
    assert set(get_args(documented)) == set(API.get_type(enum).values)


async def test_openapi_lists_the_credentials_and_describes_every_error_as_problem_details(site):
    document = (await call(site, "GET", "/openapi.json")).body
    operations = {
        (method, path): operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if path.startswith("/v1/")
    }
    assert operations["post", "/v1/telemetry"]["security"] == [{"stationKey": []}]
    assert {} in operations["get", "/v1/locations"]["security"]
    assert {} not in operations["get", "/v1/users/{id}/locations"]["security"]
    for operation in operations.values():
        assert set().union(*operation["security"]) <= document["components"]["securitySchemes"].keys()
        errors = [description for status, description in operation["responses"].items() if status >= "400"]
        assert {media_type for description in errors for media_type in description["content"]} == {
            "application/problem+json"
        }
