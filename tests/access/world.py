"""A running installation with sample data, and credentials for one caller of each kind."""

from hashlib import sha256
from string import Template

from core import clock
from stores.access import partners, persisted
from tests.access.table import TABLES, field_rows, operation_for
from tests.support.asgi_server import next_event
from tests.support.fixtures import eventually
from tests.support.sample_data import add_sample

_PROBE = "query Probe { __typename }"


class World:
    def __init__(self, site):
        self.site = site
        self.ids = {}
        self._headers = {"anonymous": {}}

    async def populate(self):
        await add_sample(self.site)
        for caller, scopes in (("owner", ()), ("other", ()), ("operator", ["admin"])):
            self._headers[caller] = await self.site.auth_headers(caller, scopes=scopes)
        for caller, name in (("partner", "acme"), ("bare partner", "bare")):
            self._headers[caller] = await self._add_partner(name)
        texts = {_PROBE} | {operation_for(row)[0] for table in TABLES.values() for row in field_rows(table)}
        manifest = [persisted.PersistedOperation("acme", _hash(text), "", text, 0) for text in texts]
        await self.site.connections.database.write(persisted.add, "acme", manifest)

        async def is_registered():
            return "data" in await self.answer("partner", _PROBE)

        await eventually(is_registered)

    async def prepare(self, *tables):
        for table in tables:
            if hasattr(table, "prepare"):
                await table.prepare(self)

    async def query(self, caller, text, **variables):
        return await self.site.client.query(text, self._headers[caller], **variables)

    async def answer(self, caller, text):
        """Returns the response to the operation or, for a subscription, its first event."""
        body, headers = {"variables": self.ids}, dict(self._headers[caller])
        body |= {"documentId": _hash(text)} if caller == "partner" else {"query": text}
        if text.startswith("subscription"):
            headers["Accept"] = "text/event-stream"
        async with self.site.client.session.post("/graphql", json=body, headers=headers) as response:
            if response.content_type == "text/event-stream":
                return (await next_event(response))[1]
            return await response.json()

    async def status(self, caller, row):
        url, body = (Template(text).substitute(self.ids) for text in (row.url, row.body))
        headers = self._headers[caller] | ({"Content-Type": "application/json"} if body else {})
        async with self.site.client.session.request(
            row.method, url, data=body or None, headers=headers, allow_redirects=False
        ) as response:
            return response.status

    async def _add_partner(self, name):
        secret = await self.site.connections.database.write(partners.add, name, clock.now())
        form = {"grant_type": "client_credentials", "client_id": name, "client_secret": secret}
        async with self.site.client.session.post("/oauth/token", data=form) as response:
            return {"Authorization": f"Bearer {(await response.json())['access_token']}"}


def _hash(text):
    return sha256(text.encode()).hexdigest()
