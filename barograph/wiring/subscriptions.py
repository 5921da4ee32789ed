"""Describes Barograph's subscription fields to the gateway, which itself knows nothing about weather.

A public subscription is the same for every caller, so its subscribers can share one subgraph subscription. A
`latest_only` field may skip events for a slow subscriber. `current_cursor_query` fetches the position from
which a stream can later be resumed.
"""

from gateway.subscriptions.plan import FieldTraits, SubscriptionCatalog

SUBSCRIPTION_CATALOG = SubscriptionCatalog(
    fields={
        "alerts": FieldTraits(
            # Without `locationIds`, the subscription follows the locations that the caller has subscribed to.
            is_public=lambda arguments: isinstance(arguments.get("locationIds"), list | str),
            current_cursor_query="{ alertEvents(locationIds: []) { pageInfo { endCursor } } }",
        ),
        "conditions": FieldTraits(latest_only=True, is_public=lambda _: True),
    },
    # In these subgraphs, a field with no authorization rule has the same value for every caller. A
    # subscription can be public only if it selects nothing but such fields.
    public_subgraphs=frozenset({"alert", "location", "history"}),
)
