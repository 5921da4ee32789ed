"""Helpers for querying a complete installation's gateway as different callers."""

import pytest

from core.settings import Settings
from tests.support.installation import installation


@pytest.fixture
async def site(tmp_path):
    async with installation(Settings(data=tmp_path), ["gateway", "ingest"]) as running_site:
        yield running_site


class GatewayCaller:
    """Sends GraphQL operations with one caller's credentials."""

    def __init__(self, site, headers=None):
        self._client, self._headers = site.client, headers

    async def __call__(self, query, **variables):
        """Returns the value of the first root field."""
        return next(iter((await self._client.query(query, self._headers, **variables)).values()))

    async def error(self, query, **variables):
        """Returns the response's only error, as `CODE: message`."""
        (error,) = (await self._client.execute(query, self._headers, **variables))["errors"]
        return f"{error['extensions']['code']}: {error['message']}"


async def signed_in_as(site, subject, *scopes):
    return GatewayCaller(site, await site.auth_headers(subject, scopes))
