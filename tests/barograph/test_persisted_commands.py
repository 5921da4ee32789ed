"""Tests `barograph persisted`, and how gateways and the schema check use the registered operations."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from barograph.admin import manifests
from barograph.cli import main
from barograph.serving.process import Process
from barograph.wiring.gateway import build_persisted_documents
from barograph.wiring.graph import API_FILE
from core.connections import Connections
from core.database import migrate
from core.http.graphql import GraphQLRequest
from core.runtime.tasks import retry_until_available
from core.security.identity import Identity
from core.settings import Settings
from stores.access import partners, persisted
from tests.gateway.persisted.test_documents import outcome
from tests.support.fixtures import eventually, seeded_embedded_settings

ZONE_QUERY = 'query Zone { location(id: "1") { timeZone } }'
TYPENAME_QUERY = "{ __typename }"


@pytest.fixture
def barograph(tmp_path, monkeypatch, capsys):
    """Writes the manifest `m.json` and runs a command. Returns its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setenv("BAROGRAPH_DATA", str(tmp_path / "data"))

    def run(arguments, manifest=None):
        (tmp_path / "m.json").write_text(json.dumps(manifest))
        monkeypatch.setattr("sys.argv", ["barograph", *arguments.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def add(barograph, tmp_path):
    """Registers a manifest for the partner acme."""
    (tmp_path / "data").mkdir()
    seeded_embedded_settings(tmp_path / "data")
    assert barograph("client add acme")[0] == 0
    return lambda manifest: barograph("persisted add --client acme m.json", manifest)


def listed_operations(barograph):
    lines = barograph("persisted list")[1].splitlines()[1:]
    return [" ".join((client, id, *name)) for client, id, _, *name in map(str.split, lines)]


def test_operations_accumulate_and_are_revoked_singly_or_all_at_once(barograph, add):
    assert add({"sha256:z": ZONE_QUERY})[1] == "Registered for acme: 1 new, 0 already there.\n"
    both = f"query A {TYPENAME_QUERY} query B {TYPENAME_QUERY}"
    assert (
        add({"z": ZONE_QUERY, "k": TYPENAME_QUERY, "b": both})[1]
        == "Registered for acme: 2 new, 1 already there.\n"
    )
    assert listed_operations(barograph) == ["acme k", "acme b A,B", "acme z Zone"]
    barograph("persisted revoke --client acme sha256:z")
    assert listed_operations(barograph) == ["acme k", "acme b A,B"]
    barograph("persisted revoke --client acme --all")
    assert listed_operations(barograph) == []


def test_a_manifest_with_invalid_operations_registers_nothing_and_lists_every_error(barograph, add):
    invalid_operations = {
        "a": ("query Tide { tide }", "Tide (a): Cannot query field 'tide'"),
        "b": ("{", "b: Syntax Error"),
        "c": (TYPENAME_QUERY + " " * 100_000, "c: The document is longer than 100,000"),
        "d": (f"{TYPENAME_QUERY} #\0", "d: It holds a NUL"),
        "e f": (TYPENAME_QUERY, "'e f': An id is 1 to 200"),
        "sha256:z": (TYPENAME_QUERY, "z: Two operations have this id"),
    }
    status, _, errors = add({"z": ZONE_QUERY} | {id: text for id, (text, _) in invalid_operations.items()})

    assert status == 1
    assert "6 of 7 cannot be run" in errors
    assert [message for _, message in invalid_operations.values() if message not in errors] == []
    assert listed_operations(barograph) == []


def test_a_rejected_command_gives_the_reason_and_changes_nothing(barograph, add, monkeypatch):
    add({"z": ZONE_QUERY})
    monkeypatch.setattr(persisted, "MAX_OPERATIONS", 2)
    monkeypatch.setattr(persisted, "MAX_BYTES", 100)
    for (status, _, errors), reason in (
        (add({}), "holds no operations"),
        (add({"k": TYPENAME_QUERY, "z": TYPENAME_QUERY}), "already has another operation with the id z"),
        (add(dict.fromkeys("abc", TYPENAME_QUERY)), "holds 3 operations, and the limit is 2"),
        (add(dict.fromkeys("ab", TYPENAME_QUERY)), "would pass the limit"),
        (add({"k": TYPENAME_QUERY + " " * 60}), "would pass the limit"),
        (
            barograph("persisted add --client acne m.json", {"k": TYPENAME_QUERY}),
            "there is no partner 'acne'",
        ),
        (barograph("persisted revoke --client acme"), "or --all"),
        (barograph("persisted revoke --client acme z y"), "no operation with the id 'y'"),
    ):
        assert status == 1
        assert reason in errors
    assert listed_operations(barograph) == ["acme z Zone"]


def test_the_schema_check_names_the_partner_and_operation_that_would_break(barograph, add, tmp_path):
    add({"z": ZONE_QUERY, "k": TYPENAME_QUERY})
    (tmp_path / "new").write_text(API_FILE.read_text().replace("timeZone", "zone"))

    assert barograph("schema check")[:2] == (0, "")
    assert barograph("schema check --schema new")[:2] == (
        1,
        "operation: partner acme: Zone (z): Cannot query field 'timeZone' on type 'Location'.\n",
    )
    assert barograph("schema check --schema new --no-registered")[:2] == (0, "")
    barograph("client revoke acme")
    assert barograph("schema check --schema new")[:2] == (0, "")


def test_the_schema_check_creates_no_database(barograph, tmp_path):
    assert barograph("schema check")[:2] == (0, "")
    assert not (tmp_path / "data").exists()


async def test_gateways_pick_up_changes_and_keep_serving_while_postgres_is_down(
    own_servers, tmp_path, caplog
):
    await asyncio.to_thread(own_servers.start, "postgres")
    connections = Connections(Settings(data=tmp_path, database_url=own_servers.address("postgres")))
    manifest = tmp_path / "m.json"
    manifest.write_text(json.dumps({"z": ZONE_QUERY}))
    async with AsyncExitStack() as resources:
        resources.push_async_callback(connections.close)
        await connections.database.write(migrate.upgrade)
        await connections.database.write(partners.add, "acme", 0)
        gateways = [
            build_persisted_documents(Process(resources), connections.settings, connections) for _ in range(2)
        ]

        async def all_gateways_return(expected):
            request = GraphQLRequest(doc_id="z"), Identity("partner:acme", 0)
            return [await outcome(gateway, *request) for gateway in gateways] == [expected, expected]

        await manifests.register(connections, "acme", manifest)
        await eventually(lambda: all_gateways_return(ZONE_QUERY))
        await asyncio.to_thread(own_servers.kill, "postgres")
        await eventually(lambda: "operations is waiting" in caplog.text)
        assert await all_gateways_return(ZONE_QUERY)

        await asyncio.to_thread(own_servers.start, "postgres")
        await retry_until_available(
            "the test", lambda: connections.database.write(manifests.revoke, "acme", None)
        )
        await eventually(lambda: all_gateways_return("PERSISTED_QUERY_REQUIRED"))
