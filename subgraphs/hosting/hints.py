"""Adds to a query's answer what its context's `cache_hint`, if it has one, says of caching it."""

from graphql import DocumentNode, FieldNode, GraphQLSchema, TypeInfo, TypeInfoVisitor, Visitor, visit

from core.graphql_calls import Json


def selected_fields(schema: GraphQLSchema, document: DocumentNode) -> frozenset[str]:
    """As `Type.field`, from a valid document."""
    types, found = TypeInfo(schema), set()

    class Collector(Visitor):
        def enter_field(self, node: FieldNode, *_: object) -> None:
            if node.name.value != "__typename":
                found.add(f"{types.get_parent_type()}.{node.name.value}")

    visit(document, TypeInfoVisitor(types, Collector()))
    return frozenset(found)


def with_hint(answer: Json, context: object, fields: frozenset[str]) -> Json:
    ask = getattr(context, "cache_hint", None)
    if ask and "errors" not in answer and (hint := ask(fields)):
        answer.setdefault("extensions", {})["cache"] = hint
    return answer
