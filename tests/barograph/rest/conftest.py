"""A running installation with sample data, and helpers for the REST tests."""

import json
from types import SimpleNamespace

import pytest_asyncio

from tests.support.installation import installation
from tests.support.sample_data import add_sample, long_timeout_settings


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(tmp_path_factory):
    async with installation(long_timeout_settings(tmp_path_factory.mktemp("rest"))) as running:
        await add_sample(running)
        yield running


async def call(site, method, url, headers=None, **options):
    async with site.client.session.request(
        method, url, headers=headers, allow_redirects=False, **options
    ) as response:
        text = await response.text()
    body = json.loads(text) if text and response.content_type.endswith("json") else text
    return SimpleNamespace(
        status=response.status, headers=response.headers, type=response.content_type, body=body
    )


def is_problem(response, status, fragment=""):
    """Asserts that the response is problem details with this status, and with `fragment` in its detail."""
    assert (response.status, response.type) == (status, "application/problem+json"), response.body
    assert response.body["status"] == status
    assert response.body["title"]
    assert fragment in response.body["detail"]
    return True
