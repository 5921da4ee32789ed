"""Sets up what a page assumes that its reader already has: files, a station, or a running subgraph."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import strawberry
from strawberry.asgi import GraphQL

from tests.docs.pages import blocks, file_on
from tests.docs.sample_weather import met_norway_response
from tests.support import official_warnings
from tests.support.asgi_server import serving

ZONE = (
    "<areaDesc>Alpes Maritimes</areaDesc><geocode><valueName>NUTS3</valueName><value>FR823</value></geocode>"
)


@strawberry.type
class Query:
    @strawberry.field
    def next_high_tide(self) -> str:
        return "06:12"


def _files(page):
    return {
        "docs/reference/formats.md": {
            "december.txt": "EGLL 011150Z 24012KT 9999 FEW030 08/04 Q1012\n",
            "oslo.json": met_norway_response(59.91, 10.75),
        },
        "docs/reference/alert-kinds.md": {
            "active.json": official_warnings.collection(official_warnings.feature("wind", "COZ220")).decode(),
            "warning.xml": official_warnings.document("gale", ZONE).decode(),
        },
        "docs/reference/schema-checks.md": {
            "maps.graphql": file_on("docs/guides/add-a-subgraph.md", "maps.graphql"),
            "app/queries/tide.graphql": 'query Tide { hello nextHighTide location(id: "EGLL") { mapUrl } }',
        },
    }.get(page, {})


async def _import_rooftop(reader):
    """Follows the import guide, unless its own test has already done so on the shared server."""
    if "rooftop" not in await reader.terminal.paste("barograph station list\n"):
        for block in blocks("docs/guides/import-history.md"):
            await reader.follow(block)


@asynccontextmanager
async def prerequisites(page, reader):
    for name, text in _files(page).items():
        reader.save(name, text)
    if page == "docs/reference/import-export.md":
        await _import_rooftop(reader)
    if page == "docs/reference/map.md":
        reader.save(
            "at-sea.xml", official_warnings.document("at-sea", "<circle>-40,-20 50</circle>").decode()
        )
        await reader.terminal.paste("barograph import at-sea.xml --format cap\n")
    if page not in ("docs/reference/federation.md", "docs/reference/schema-checks.md"):
        yield
        return
    await reader.terminal.paste("export TIDES_TOKEN=for-the-tides\n")
    async with serving(GraphQL(strawberry.federation.Schema(Query))) as url:
        reader.ports["4002"] = urlsplit(url).port
        yield
