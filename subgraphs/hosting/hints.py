"""Adds a cache hint to a query's response, as `extensions.cache`.

The hint tells the gateway until when it may cache the response, and which tags (names of the data that was
read) invalidate it. It comes from the `cache_hint` method of the resolvers' context, if that has one.
"""

from graphql import DocumentNode, FieldNode, GraphQLSchema, TypeInfo, TypeInfoVisitor, Visitor, visit

from core.http.graphql import Json


def selected_fields(schema: GraphQLSchema, document: DocumentNode) -> frozenset[str]:
    """Returns every field that a valid document selects, each as `Type.field`."""
    types, fields = TypeInfo(schema), set()

    class Collector(Visitor):
        def enter_field(self, node: FieldNode, *_: object) -> None:
            if node.name.value != "__typename":
                fields.add(f"{types.get_parent_type()}.{node.name.value}")

    visit(document, TypeInfoVisitor(types, Collector()))
    return frozenset(fields)


def with_cache_hint(response: Json, context: object, fields: frozenset[str]) -> Json:
    cache_hint = getattr(context, "cache_hint", None)
    if cache_hint and "errors" not in response and (hint := cache_hint(fields)):
        response.setdefault("extensions", {})["cache"] = hint
    return response
