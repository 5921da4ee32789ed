"""Describes Barograph's subscription fields to the gateway, which itself knows nothing about weather.

From this catalog the gateway learns which subscriptions are the same for every caller and can share one
upstream, which need only their latest event, and how to query the current cursor.
"""

from gateway.subscriptions.plan import FieldTraits, SubscriptionCatalog

CATALOG = SubscriptionCatalog(
    fields={
        "alerts": FieldTraits(
            is_public=lambda arguments: isinstance(arguments.get("locationIds"), list | str),
            current_cursor_query="{ alertEvents(locationIds: []) { pageInfo { endCursor } } }",
        ),
        "conditions": FieldTraits(latest_only=True, is_public=lambda _: True),
    },
    public_subgraphs=frozenset({"alert", "location", "history"}),
)
