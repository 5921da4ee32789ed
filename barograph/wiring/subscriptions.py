"""Describes Barograph's subscription fields to the gateway, which itself knows nothing about weather.

From this catalog the gateway learns which subscriptions are the same for every caller and can share one
upstream, which need only their latest event, and how to query the current cursor.
"""

from gateway.subscriptions.source import Catalog, Traits

CATALOG = Catalog(
    fields={
        "alerts": Traits(
            is_public=lambda arguments: isinstance(arguments.get("locationIds"), list | str),
            present_cursor="{ alertEvents(locationIds: []) { pageInfo { endCursor } } }",
        ),
        "conditions": Traits(latest_only=True, is_public=lambda _: True),
    },
    impersonal_subgraphs=frozenset({"alert", "location", "history"}),
)
