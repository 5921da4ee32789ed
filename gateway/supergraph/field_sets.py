"""The selections that keys, `@requires` and `@provides` hold as text."""

from graphql import (
    FieldNode,
    FieldsOnCorrectTypeRule,
    FragmentDefinitionNode,
    GraphQLSchema,
    KnownTypeNamesRule,
    ScalarLeafsRule,
    SelectionSetNode,
    parse,
    validate,
)

from core.errors import BadInputError

_FIELD_SET_RULES = (FieldsOnCorrectTypeRule, KnownTypeNamesRule, ScalarLeafsRule)


class FieldSets:
    """Parses, validates and caches the field sets of `@key`, `@requires` and `@provides`."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._parsed: dict[tuple[str, str], SelectionSetNode] = {}

    def parse(self, type_name: str, text: str) -> SelectionSetNode:
        if (type_name, text) not in self._parsed:
            document = parse(f"fragment F on {type_name} {{{text}\n}}", no_location=True)
            if errors := validate(self._schema, document, _FIELD_SET_RULES):
                raise BadInputError(f"the supergraph's field set {text!r} is not valid: {errors[0].message}")
            fragment = document.definitions[0]
            assert isinstance(fragment, FragmentDefinitionNode)
            self._parsed[type_name, text] = fragment.selection_set
        return self._parsed[type_name, text]

    def names(self, type_name: str, text: str) -> set[str]:
        """Returns the names of the field set's top-level fields."""
        return {
            selection.name.value
            for selection in self.parse(type_name, text).selections
            if isinstance(selection, FieldNode)
        }
