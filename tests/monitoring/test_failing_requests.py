"""Tests what logs, traces and metrics contain when requests fail, and that they never contain a secret.

One fixture sends requests with every type of secret to two real processes, in three phases: `well` (Postgres
works), `jinxed` (a constraint makes writes fail) and `down` (Postgres and the feed subgraph are unreachable).
Each request's id is `PHASE-NAME`. The tests then inspect the recorded output.
"""

import json
from types import SimpleNamespace

import pytest
from yarl import URL

from barograph.admin import tokens
from barograph.admin.installation import open_installation
from core.settings import Settings
from ingest.endpoints.grpc import Batch
from stores.access import partners
from stores.stations import registry
from tests.ingest.endpoints.conftest import channel_to
from tests.monitoring.collector import collecting
from tests.support import seeded_locations
from tests.support.asgi_server import free_port
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import cluster_settings, postgres_connection, run_in_new_loop
from tests.support.history import add_site

TRACE, CALLERS_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
POST = "mutation Say($text: String!) { createPost(text: $text) { id } }"
SECRETS = {
    "postgres": "pg-horse-battery",
    "redis": "redis-staple-correct",
    "elasticsearch": "es-open-sesame",
    "subgraph": "subgraph-swordfish",
    "collector": "collector-shibboleth",
    "internal": "an-internal-secret-of-32-bytes-or-more",
    "wrong key": "fedcba9876543210" * 2,
    "variable": "for-my-followers-alone",
    "literal": "written-into-the-query",
}


def with_password(url, name):
    address = URL(url)
    return str(address.with_user(address.user or "stranger").with_password(SECRETS[name]))


@pytest.fixture(scope="module")
def recording(request, tmp_path_factory):
    """Runs the three phases, and returns the responses, logs and spans that they produced."""
    folder = tmp_path_factory.mktemp("day")
    with cluster_settings(request, folder, seeded=True) as cluster, collecting() as collector:
        run_in_new_loop(seeded_locations.keep_large_cities(cluster))
        settings = Settings(
            data=folder,
            namespace=cluster.namespace,
            database_url=with_password(cluster.database_url, "postgres"),
            redis_url=with_password(cluster.redis_url, "redis"),
            elasticsearch_url=with_password(cluster.elasticsearch_url, "elasticsearch"),
            internal_secret=SECRETS["internal"],
            subgraph_timeout=30,
            log_format="json",
            log_level="debug",
        )
        with Deployment(settings, folder) as deployment:
            recording = SimpleNamespace(secrets=dict(SECRETS), responses={}, grpc_port=free_port())
            run_in_new_loop(_register(settings, recording.secrets))
            _start(deployment, collector, recording.grpc_port)
            run_in_new_loop(_run_phases(recording, deployment, request.getfixturevalue("postgres_url")))
            assert deployment.stop() == [0]
            recording.texts = {name: deployment.log_of(name) for name in deployment.roles}
        recording.spans, recording.exported = collector.spans(), b"".join(collector.bodies)
    return recording


async def _register(settings, secrets):
    async with open_installation(settings) as connections:
        secrets["token"] = await tokens.issue(connections, "ann", ())
        secrets["key"] = registry.new_key()
        await add_site(connections)
        await connections.database.write(registry.add_station, "mast", None, "yard", secrets["key"], None)
        secrets["client"] = await connections.database.write(partners.add, "acme", 0)


def _start(deployment, collector, grpc_port):
    """`feed` is reached over HTTP, and the other subgraphs in process."""
    deployment.roles = {"gateway": ["gateway", "ingest"], "feed": ["subgraph:feed"]}
    deployment.ports["feed"] = free_port()
    feed_url = with_password(f"{deployment.url_of('feed')}/subgraphs/feed", "subgraph")
    deployment.environment |= {
        "BAROGRAPH_SUBGRAPH_URLS": json.dumps({"feed": feed_url}),
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={SECRETS['collector']}",
        # The export delay is so long that spans are sent only at shutdown.
        "OTEL_BSP_SCHEDULE_DELAY": "600000",
    }
    deployment.extra_environments["feed"] = {"OTEL_SERVICE_NAME": "feed"}
    deployment.start("feed")
    deployment.start("gateway", arguments=["--grpc-port", str(grpc_port)])


async def _run_phases(recording, deployment, postgres_url):
    name = deployment.settings.namespace
    async with open_client(deployment.url) as client:
        await _use_every_secret(recording, client.session, "well")
        await _sql(
            deployment.settings.database_url,
            *(
                f"ALTER TABLE {table} ADD CONSTRAINT jinx CHECK (false) NOT VALID"
                for table in ("posts", "users", "log_messages")
            ),
        )
        await _use_every_secret(recording, client.session, "jinxed")
        assert deployment.stop("feed") == [0]
        await _sql(
            postgres_url,
            f"ALTER DATABASE {name} ALLOW_CONNECTIONS false",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )
        await _use_every_secret(recording, client.session, "down")


async def _sql(url, *statements):
    async with postgres_connection(url) as connection:
        for statement in statements:
            await connection.execute(statement)


async def _use_every_secret(recording, session, phase):
    secrets = recording.secrets
    key, wrong, ann = secrets["key"], secrets["wrong key"], f"Bearer {secrets['token']}"

    async def send(name, method, target, authorization="", headers=(), **body):
        headers = {"X-Request-Id": f"{phase}-{name}", "Authorization": authorization, **dict(headers)}
        async with session.request(method, target, headers=headers, **body) as response:
            recording.responses[f"{phase}-{name}"] = (
                response.status,
                response.headers["X-Request-Id"],
                await response.text(),
            )

    text = f"Rain.\n{secrets['variable']}"
    traced = {"traceparent": f"00-{TRACE}-{CALLERS_SPAN}-01"}
    await send("post", "POST", "/graphql", ann, traced, json={"query": POST, "variables": {"text": text}})
    rename = f'mutation {{ updateProfile(name: "{secrets["literal"]} {phase}") {{ id }} }}'
    await send("rename", "POST", "/graphql", ann, json={"query": rename})
    await send("rest", "POST", "/v1/posts", ann, json={"text": text})
    await send("search", "GET", "/v1/locations?search=London", ann)
    await send("forged", "POST", "/graphql", f"{ann}x", json={"query": "{ me { id } }"})
    form = {"grant_type": "client_credentials", "client_id": "acme", "client_secret": secrets["client"]}
    await send("partner", "POST", "/oauth/token", data=form)
    await send("telemetry", "POST", "/v1/telemetry", f"Bearer {key}", json={"temperature": 4})
    for name, station_key in (("", key), ("-wrong", wrong)):
        upload = (
            f"/weatherstation/updateweatherstation.php?ID=mast&PASSWORD={station_key}&tempf=40&humidity=900"
        )
        await send(f"wunderground{name}", "GET", upload)
        await send(f"ecowitt{name}", "POST", f"/v1/ecowitt/{station_key}", data={"tempf": "40"})
    await send("mistyped", "GET", f"/v1/ecowit/{key}?PASSWORD={key}")
    await send("ready", "GET", "/readyz")
    await send("metrics", "GET", "/metrics")
    async with channel_to(recording.grpc_port) as channel:
        call = channel.unary_unary("/barograph.v1.Telemetry/Send", Batch.SerializeToString)(
            Batch(readings=[{"temperature": 5}]),
            metadata=[("authorization", f"Bearer {key}"), ("x-request-id", f"{phase}-grpc")],
        )
        id = (await call.trailing_metadata())["x-request-id"]
        recording.responses[f"{phase}-grpc"] = ((await call.code()).name, id, await call.details())


def entries(recording, process, id=None):
    parsed = map(json.loads, recording.texts[process].splitlines())
    return [entry for entry in parsed if id in (None, entry.get("request_id"))]


def test_no_secret_is_in_a_log_or_a_span(recording):
    statuses = {name: status for name, (status, *_) in recording.responses.items()}
    assert [statuses[f"well-{name}"] for name in ("rest", "partner", "ecowitt", "grpc")] == [
        201,
        200,
        200,
        "OK",
    ]
    assert [statuses[f"down-{name}"] for name in ("rest", "search", "ecowitt")] == [503, 503, 503]
    assert "stranger:[hidden]@" in recording.texts["gateway"]
    assert "in Redis: invalid username-password pair" in recording.texts["gateway"]
    output = "".join(recording.texts.values()).encode() + recording.exported
    issued = json.loads(recording.responses["well-partner"][2])["access_token"]
    assert [
        name for name, secret in {**recording.secrets, "issued": issued}.items() if secret.encode() in output
    ] == []


def test_every_log_line_is_json_and_every_response_has_its_request_id(recording):
    for process in recording.texts:
        assert all(
            {"time", "level", "logger", "message"} <= entry.keys() for entry in entries(recording, process)
        )
    assert [id for _, id, _ in recording.responses.values()] == list(recording.responses)


@pytest.mark.parametrize(
    ("name", "process"),
    [("post", "feed"), ("rest", "feed")]
    + [(name, "gateway") for name in ("rename", "telemetry", "wunderground", "ecowitt", "grpc")],
)
def test_an_internal_error_is_logged_under_its_request_id_by_the_process_that_raised_it(
    recording, name, process
):
    _, id, body = recording.responses[f"jinxed-{name}"]
    assert "Internal server error." in body
    assert "jinx" not in body.replace(id, "")
    assert any('"jinx"' in entry.get("exception", "") for entry in entries(recording, process, id))
    assert "error" in {entry["level"] for entry in entries(recording, "gateway", id)}


def test_a_graphql_error_names_the_id(recording):
    [error] = json.loads(recording.responses["jinxed-post"][2])["errors"]
    assert error["extensions"] == {"code": "INTERNAL_SERVER_ERROR", "requestId": "jinxed-post"}


def test_the_debug_log_names_each_requests_route(recording):
    [line] = [
        entry["message"]
        for entry in entries(recording, "gateway", "well-ecowitt-wrong")
        if "POST" in entry["message"]
    ]
    assert line.startswith("POST /v1/ecowitt/* 401 in ")


def span_chain(recording, id, last):
    """Returns the chain of the request's spans, from its root down to the span named `last`."""
    spans = {span.id: span for span in recording.spans if span.attributes["barograph.request_id"] == id}
    chain = [next(span for span in spans.values() if span.name == last)]
    while chain[0].parent in spans:
        chain.insert(0, spans[chain[0].parent])
    return chain


def test_a_callers_trace_runs_through_the_gateway_into_another_process(recording):
    chain = span_chain(recording, "well-post", "POST /subgraphs/feed")
    assert [(span.service, span.name) for span in chain] == [
        ("barograph", "POST /graphql"),
        ("barograph", "mutation Say"),
        ("barograph", "fetch feed"),
        ("feed", "POST /subgraphs/feed"),
    ]
    assert (chain[0].parent, {span.trace for span in chain}) == (CALLERS_SPAN, {TRACE})
    assert not any(span.failed for span in chain)


def test_rest_begins_a_trace_that_reaches_a_subgraph_in_process(recording):
    first, _, fetch = span_chain(recording, "well-search", "fetch location")
    assert (first.name, first.parent) == ("GET /v1/locations", "")
    assert first.attributes["http.response.status_code"] == 200
    assert fetch.trace == first.trace != TRACE


def test_failures_mark_their_spans_and_probes_have_none(recording):
    assert all(span.failed for span in span_chain(recording, "jinxed-rest", "fetch feed"))
    assert (
        span_chain(recording, "down-post", "fetch feed")[-1].attributes["error.type"]
        == "SubgraphUnavailableError"
    )
    assert not span_chain(recording, "well-forged", "POST /graphql")[0].failed
    assert not [span for span in recording.spans if "readyz" in span.name or "metrics" in span.name]


def test_metrics_separate_server_failures_from_client_errors_and_count_each_upload(recording):
    exported = recording.responses["jinxed-metrics"][2].splitlines()
    for sample in (
        'request_failures_total{operation="Say"} 1.0',
        'request_errors_total{operation="(refused)"} 2.0',
        'request_failures_total{operation="(refused)"} 0.0',
        'subgraph_request_failures_total{subgraph="feed"} 2.0',
        'ingest_requests_total{outcome="accepted"} 4.0',
        'ingest_requests_total{outcome="unknown_key"} 4.0',
        'ingest_requests_total{outcome="failed"} 3.0',
        "ingest_readings_total 4.0",
    ):
        assert f"barograph_{sample}" in exported
