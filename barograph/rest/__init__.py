"""The REST API under `/v1`, a thin layer over the GraphQL gateway.

Each resource is one module with a FastAPI `router`, whose routes run fixed GraphQL operations.
"""

from functools import partial

from barograph.rest import locations, measurements, openapi, posts, requests, search, users
from barograph.serving.process import Process
from gateway.service import GatewayService

RESOURCES = (search, locations, measurements, users, posts, requests)


def add_rest(process: Process, service: GatewayService) -> None:
    """Adds the REST routes and their OpenAPI documentation to the process's FastAPI app, `process.web`."""
    web = process.web
    web.state.service = service
    web.state.openapi_hooks.append(partial(openapi.extend_openapi, process))
    for resource in RESOURCES:
        web.include_router(resource.router)
