"""The API for users' alert rules."""

import pytest

from core import clock
from core.http.graphql import Caller
from core.rates.rate import Rate
from core.security.identity import OPERATOR_SCOPE, Identity
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, WEATHER
from stores.alerts import events, rules
from stores.stations import registry
from tests.support.fixtures import embedded_only
from workers import pipeline

ANN = Caller(identity=Identity("user:ann", 0))
FIELDS = """id name stationId stationName location { id } measurement above below units unit margin forMinutes
    sumMinutes forecastHours severity status activeAlert { id headline severity }"""
CREATE = f"mutation($input: AlertRuleInput!) {{ rule: createAlertRule(input: $input) {{ {FIELDS} }} }}"
UPDATE = f"""mutation($id: ID!, $input: AlertRuleInput!) {{
    rule: updateAlertRule(id: $id, input: $input) {{ {FIELDS} }} }}"""
DELETE = "mutation($id: ID!) { rule: deleteAlertRule(id: $id) }"
LIST = f"""{{ rule: _entities(representations: [{{__typename: "User", id: "user:ann"}}]) {{
    ... on User {{ alertRules {{ {FIELDS} }} }} }} }}"""
FROST = {"name": "Frost", "stationId": "station:reef", "measurement": "temperature", "below": 0}


@pytest.fixture
async def call(client, connections):
    """Returns a function that runs an operation, and returns its result or its error as `CODE: message`."""
    for code in ("reef", "gone"):
        await connections.database.write(registry.add_station, code, code.title(), "bay", code, None)
    await connections.database.write(registry.set_key, "gone", None)

    async def call(operation, caller=ANN, **variables):
        client.caller = caller
        response = await client.run_query(operation, **variables)
        if errors := response.get("errors"):
            return f"{errors[0]['extensions']['code']}: {errors[0]['message']}"
        return response["data"]["rule"]

    return call


async def test_a_rule_keeps_its_alert_when_renamed_and_cancels_it_when_changed_or_deleted(call, connections):
    now, database = clock.now(), connections.database
    cold = new_reading("reef", "bay", now, Measurements(temperature=-3), now)
    await database.write(lambda connection: pipeline.process_batch(READINGS, WEATHER, connection, [cold]))
    given = FROST | {"below": 33.35, "units": "IMPERIAL"}
    rule = await call(CREATE, input=given)
    assert (
        rule.items() >= (given | {"unit": "°F", "margin": 1.8, "status": "MEASURED", "above": None}).items()
    )
    id, alert = rule["id"], rule["activeAlert"]
    assert alert["headline"] == "Frost: Temperature at Reef reached 26.6 °F, below 33.35 °F."
    assert await call(LIST) == [{"alertRules": [rule]}]

    renamed = (await call(UPDATE, id=id, input=given | {"name": "Ice"}))["activeAlert"]
    assert (renamed["id"], renamed["headline"][:4]) == (alert["id"], "Ice:")
    severe = (await call(UPDATE, id=id, input=given | {"severity": "SEVERE"}))["activeAlert"]
    assert (severe["id"], severe["severity"]) == (alert["id"], "SEVERE")
    assert (await call(UPDATE, id=id, input=FROST))["activeAlert"]["id"] != alert["id"]
    assert await call(DELETE, id=id) == id
    recorded = (await database.read(events.page, 0, 100)).events
    history = [event.alert.end_reason or event.change for event in recorded]
    assert history == ["RAISED", "UPDATED", "CANCELLED", "RAISED", "CANCELLED"]
    assert await call(LIST) == [{"alertRules": []}]
    assert await database.read(rules.encoded_series, [("bay", "reef")]) == {}


@embedded_only
async def test_nobody_else_can_see_change_or_detect_a_rule(call):
    id = (await call(CREATE, input=FROST))["id"]
    unknown = await call(DELETE, id="rule:0")
    assert unknown.startswith("NOT_FOUND")
    for scopes in ((), (OPERATOR_SCOPE,)):
        other = Caller(identity=Identity("user:bob", 0, scopes=frozenset(scopes)))
        assert await call(DELETE, other, id=id) == await call(UPDATE, other, id=id, input=FROST) == unknown
        assert (await call(LIST, other)).startswith("FORBIDDEN")
    assert (await call(CREATE, Caller(), input=FROST)).startswith("UNAUTHENTICATED")


@embedded_only
async def test_a_bad_rule_is_refused_with_its_cause(call, monkeypatch):
    rain = {"measurement": "precipitation", "below": None, "above": 5}
    for change, cause in [
        ({"name": " \u200b"}, "`name` must be visible"),
        ({"name": "a\nb"}, "one line"),
        ({"name": "a\u202eb"}, "without control characters"),
        ({"name": "x" * 101}, "longer than 100"),
        ({"locationId": "bay"}, "exactly one of `locationId` and `stationId`"),
        ({"stationId": None}, "exactly one of `locationId` and `stationId`"),
        ({"stationId": "gone"}, "revoked"),
        ({"stationId": None, "locationId": "geo:91,0"}, "latitude"),
        ({"measurement": "temprature"}, "did you mean temperature?"),
        ({"measurement": "custom"}, "needs a name"),
        ({"above": 5}, "exactly one of `above` and `below`"),
        ({"below": None}, "exactly one of `above` and `below`"),
        ({"below": -139, "units": "IMPERIAL"}, "never `below` -139 °F: its lowest valid value is -139 °F"),
        ({"below": 66}, "always `below` 66 °C"),
        ({"measurement": "leak", "below": None, "above": 1}, "use `above: 0`"),
        ({"forMinutes": -1}, "`forMinutes` must be from 0 to 1,440"),
        ({"sumMinutes": 60}, "a total of temperature means nothing"),
        (rain | {"sumMinutes": 60, "above": 1e308, "units": "IMPERIAL"}, "never `above` 1e+308 in"),
        (rain | {"sumMinutes": 60, "above": 1e9}, "highest valid value is 120000 mm"),
        (rain | {"sumMinutes": 0}, "`sumMinutes` must be from 1 to 10,080"),
        (rain | {"measurement": "precipitationTotal", "sumMinutes": 60}, "use precipitation"),
        ({"forecastHours": 169}, "`forecastHours` must be from 1 to 168"),
        (
            {"measurement": "soilMoisture", "below": 20, "forecastHours": 12},
            "forecasts do not have soilMoisture",
        ),
        ({"forecastHours": 1, "forMinutes": 61}, "covers only 60 minutes"),
        (rain | {"forecastHours": 12, "sumMinutes": 10}, "at least 60"),
    ]:
        error = await call(CREATE, input=FROST | change)
        assert error.startswith("BAD_USER_INPUT"), change
        assert cause in error
    assert (await call(CREATE, input=FROST | {"stationId": "nowhere"})).startswith("NOT_FOUND")
    monkeypatch.setattr(rules, "MAX_RULES", 1)
    id = (await call(CREATE, input=FROST))["id"]
    assert (
        await call(CREATE, input=FROST) == "LIMIT_EXCEEDED: You can have at most 1 rules; delete one first."
    )
    assert (await call(UPDATE, id=id, input=FROST | {"below": 1}))["below"] == 1


@embedded_only
async def test_every_template_and_measurement_kind_makes_a_valid_rule(call):
    templates = await call(
        "{ rule: alertRuleTemplates(units: IMPERIAL)"
        " { name measurement above below forMinutes sumMinutes forecastHours severity } }"
    )
    for template in templates:
        rule = await call(CREATE, input=template | {"locationId": "bay", "units": "IMPERIAL"})
        assert rule.items() >= (template | {"status": "NO_DATA"}).items()
    assert (templates[0]["name"], templates[0]["below"]) == ("Frost", 32)
    for kind in await call("{ rule: measurementKinds { name summable forecastable isFlag } }"):
        given = {
            "name": kind["name"],
            "locationId": "bay",
            "measurement": "custom.river" if kind["name"] == "custom" else kind["name"],
            "above": 0 if kind["isFlag"] else 900 if "pressure" in kind["name"].lower() else 10,
            "sumMinutes": 60 if kind["summable"] else None,
            "forecastHours": 12 if kind["forecastable"] else None,
        }
        assert (await call(CREATE, input=given))["measurement"] == given["measurement"]


async def test_creating_and_updating_rules_share_a_rate_limit_for_each_user(call, monkeypatch):
    monkeypatch.setattr("subgraphs.alert.rules.SAVES", Rate(2, 3600))
    id = (await call(CREATE, input=FROST))["id"]
    assert (await call(UPDATE, id=id, input=FROST))["id"] == id
    refusal = "LIMIT_EXCEEDED: You can create or update rules 2 times an hour; try again later."
    assert await call(CREATE, input=FROST) == await call(UPDATE, id=id, input=FROST) == refusal
    assert await call(DELETE, id=id) == id
    assert (await call(CREATE, Caller(identity=Identity("user:bob", 0)), input=FROST))["name"] == "Frost"
