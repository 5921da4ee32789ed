"""Tests that the Kubernetes Ingress, which lists paths explicitly, matches the application's routes."""

from contextlib import AsyncExitStack

from barograph.serving.process import Process
from barograph.wiring.assembly import add_roles
from barograph.wiring.roles import parse_roles
from tests.support.fixtures import embedded_only

PRIVATE = {"/metrics", "/healthz", "/readyz"}


def route_for(resources, path):
    """Returns the path entry and Ingress that serve `path`. As in every ingress controller, the longest match
    in whole path segments wins.
    """
    matches = [
        (entry, ingress)
        for ingress in resources["Ingress"].values()
        for rule in ingress["spec"]["rules"]
        for entry in rule["http"]["paths"]
        if path == entry["path"]
        or (entry["pathType"] == "Prefix" and path.startswith(entry["path"].rstrip("/") + "/"))
    ]
    return max(matches, key=lambda match: len(match[0]["path"]), default=(None, None))


def service_for(resources, path):
    entry, _ = route_for(resources, path)
    return entry and entry["backend"]["service"]["name"]


def test_only_the_paths_of_consumer_stations_are_not_redirected_to_https(resources):
    def is_redirected(path):
        annotations = route_for(resources, path)[1]["metadata"].get("annotations", {})
        return annotations.get("nginx.ingress.kubernetes.io/ssl-redirect") != "false"

    plain = ["/v1/ecowitt/KEY", "/weatherstation/updateweatherstation.php"]
    others = ["/", "/v1/telemetry", "/v1/locations", "/graphql", "/auth/login", "/oauth/token"]
    assert [path for path in plain + others if not is_redirected(path)] == plain


@embedded_only
async def test_every_public_route_reaches_the_pods_that_serve_it_and_private_routes_are_not_exposed(
    resources, connections
):
    for role in ("gateway", "ingest"):
        async with AsyncExitStack() as stack:
            process = Process(stack)
            await add_roles(process, connections, parse_roles([role]))
        paths = {*process.routes, *process.prefix_routes}
        if role == "gateway":
            ingest_paths = ("/v1/telemetry", "/v1/ecowitt", "/weatherstation")
            paths |= {path for path in process.web.openapi()["paths"] if not path.startswith(ingest_paths)}
            paths.add(process.web.openapi_url)
        expected = dict.fromkeys(paths, role) | dict.fromkeys(PRIVATE)
        assert {path: service_for(resources, path) for path in expected} == expected
