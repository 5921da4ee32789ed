"""Describes Barograph's subscription fields to the gateway, which itself knows nothing about weather.

A public subscription is the same for every caller, so its subscribers can share one subgraph subscription. A
`latest_only` field may skip events for a slow subscriber. `current_cursor_query` fetches the position from
which a stream can later be resumed.
"""

from core.http.graphql import Json
from core.weather.alerts import AlertKind
from gateway.subscriptions.plan import FieldTraits, SubscriptionCatalog


def _has_only_public_alerts(arguments: Json) -> bool:
    # GraphQL accepts a single value for a list.
    kinds = arguments.get("kinds")
    has_rules = AlertKind.RULE in (kinds if isinstance(kinds, list) else [kinds])
    # Without `locationIds`, the subscription follows the caller's own subscriptions and areas.
    return isinstance(arguments.get("locationIds"), list | str) and not has_rules


SUBSCRIPTION_CATALOG = SubscriptionCatalog(
    fields={
        "alerts": FieldTraits(
            is_public=_has_only_public_alerts,
            current_cursor_query="{ alertEvents(locationIds: []) { pageInfo { endCursor } } }",
        ),
        "conditions": FieldTraits(latest_only=True, is_public=lambda _: True),
    },
    # In these subgraphs, a field with no authorization rule has the same value for every caller. A
    # subscription can be public only if it selects nothing but such fields.
    public_subgraphs=frozenset({"alert", "location", "history"}),
)
