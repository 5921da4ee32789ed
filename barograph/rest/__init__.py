"""The REST API under `/v1`, a thin layer over the GraphQL gateway.

Each resource is one module with a FastAPI `router`, whose routes run fixed GraphQL operations.
"""

from functools import partial

from barograph.rest import description, history, locations, posts, requests, subscriptions, users
from barograph.serving.process import Process
from gateway.service import Service

SUBJECTS = (locations, history, users, subscriptions, posts, requests)


def add_rest(process: Process, service: Service) -> None:
    web = process.web
    web.state.service = service
    web.state.describers.append(partial(description.complete, process))
    for resource in SUBJECTS:
        web.include_router(resource.router)
