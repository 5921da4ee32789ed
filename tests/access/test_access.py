"""Tries every GraphQL field and every HTTP route as every kind of caller. `table.py` explains
how to add one.
"""

from collections import Counter
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest
import pytest_asyncio
from fastapi.routing import iter_route_contexts
from graphql import is_interface_type, is_introspection_type, is_object_type

from barograph.serving.process import Process
from barograph.wiring.assembly import add_roles
from barograph.wiring.roles import parse_roles
from tests.access.table import API, CALLERS, TABLES, field_rows, operation_for, route_rows
from tests.access.world import World
from tests.support.installation import installation
from tests.support.providers import provider_server
from tests.support.sample_data import long_timeout_settings

pytestmark = pytest.mark.asyncio(loop_scope="module")

SERVING = ["gateway", "ingest", "subgraph"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    async with provider_server() as providers:
        # Only a server that fetches on demand shows air quality.
        settings = long_timeout_settings(folder, live=True, providers=["open-meteo"], **providers.settings)
        async with installation(settings, [*SERVING, "worker"]) as site:
            world = World(site)
            await world.populate()
            yield world


def tables_with(rows):
    return pytest.mark.parametrize(
        "table", [pytest.param(table, id=name) for name, table in TABLES.items() if rows(table)]
    )


def outcome(response, path):
    """Returns `allowed` or the error code. If the response is not clearly one of these, it returns the whole
    response.
    """
    value = response.get("data")
    for field in path[:-1]:
        value = value and value[field]
        value = value[0] if value and isinstance(value, list) else value
    codes = {error["extensions"]["code"] for error in response.get("errors", ())}
    if not codes and value and path[-1] in value:
        return "allowed"
    if len(codes) == 1 and (not value or value[path[-1]] is None):
        return codes.pop()
    return response


async def test_every_field_has_exactly_one_line():
    fields = [
        f"{name}.{field}"
        for name, type_ in API.type_map.items()
        if (is_object_type(type_) or is_interface_type(type_)) and not is_introspection_type(type_)
        for field in type_.fields
    ]
    assert Counter(row.name for table in TABLES.values() for row in field_rows(table)) == Counter(fields)


async def test_every_route_has_a_line(world):
    async with AsyncExitStack() as resources:
        process = Process(resources)
        await add_roles(process, world.site.connections, parse_roles(SERVING))
    tried = {(row.method, urlsplit(row.url).path) for table in TABLES.values() for row in route_rows(table)}
    paths = {path for _, path in tried}
    missing = [*(process.routes.keys() - paths)]
    missing += [start for start in process.prefix_routes if not any(path.startswith(start) for path in paths)]
    missing += [
        f"{method} {route.path}"
        for route in iter_route_contexts(process.web.routes)
        for method in (route.methods or {"GET"}) - {"HEAD"}
        if not any(method == used and route.path_regex.match(path) for used, path in tried)
    ]
    assert not missing


@tables_with(field_rows)
async def test_each_field_is_allowed_for_the_listed_callers_and_denied_to_the_rest(world, table):
    await world.prepare(*TABLES.values())
    actual = {}
    for row in field_rows(table):
        text, path = operation_for(row)
        outcomes = actual[row.name] = {}
        for caller in CALLERS:
            outcomes[caller] = outcome(await world.answer(caller, text), path)
            if text.startswith("mutation") and outcomes[caller] == "allowed":
                await world.prepare(table)
    assert actual == {row.name: row.expected() for row in field_rows(table)}


@tables_with(route_rows)
async def test_each_route_gives_each_caller_the_listed_status(world, table):
    await world.prepare(*TABLES.values())
    actual = {}
    for row in route_rows(table):
        statuses = actual[row.method, row.url] = {}
        for caller in CALLERS:
            statuses[caller] = await world.status(caller, row)
            if row.method != "GET" and statuses[caller] < 300:
                await world.prepare(table)
    assert actual == {(row.method, row.url): row.statuses for row in route_rows(table)}
