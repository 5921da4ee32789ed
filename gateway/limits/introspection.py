"""Bounds introspection, which the gateway answers on its own event loop.

The sizes are those of a typical schema, not the true ones, so the standard query passes on any schema.
"""

from gateway.errors import Code, RequestError
from gateway.planner.plan import Field, Selection

_MAX_INTROSPECTION_VALUES = 20_000
"""About twice the estimate for the standard introspection query."""
# The assumed number of items for each introspection field. These are the sizes of a typical schema and not of
# the actual one, so that the standard introspection query passes on any schema.
_INTROSPECTION_SIZES = {
    **dict.fromkeys(("__type", "queryType", "mutationType", "subscriptionType", "fields", "directives"), 5),
    **dict.fromkeys(("inputFields", "interfaces", "possibleTypes", "enumValues"), 2),
    "types": 50,
    "ofType": 0.6,
}


def check_introspection(root: Selection) -> None:
    """Limits the estimated size of introspection results, which the gateway computes on its event loop."""
    # The query type can also appear below another field, so the whole tree is searched. Selection sets are
    # shared, so each is visited once.
    seen, pending = {root}, [root]
    values = 0.0
    while pending:
        for fields in pending.pop().fields.values():
            for field in fields:
                if field.name in ("__schema", "__type"):
                    values += _estimate_values(field)
                elif field.selection and field.selection not in seen:
                    seen.add(field.selection)
                    pending.append(field.selection)
    if values > _MAX_INTROSPECTION_VALUES:
        message = "Introspection asks for over twice as much as the standard introspection query. Split it."
        raise RequestError.of(Code.LIMIT_EXCEEDED, message)


def _estimate_values(field: Field) -> float:
    if field.selection is None:
        return 1
    return 1 + _INTROSPECTION_SIZES.get(field.name, 1) * sum(
        map(_estimate_values, field.selection.fields[field.selection.type])
    )
