"""Planner pass 1: flattens each selection set into a list of fields for each object type.

It inlines fragments, and applies `@skip` and `@include`. It also gives every field a key: the response name
under which the field is fetched from subgraphs. Keys are unique, so a client's alias never collides with a
field that the planner adds.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence

from graphql import (
    BooleanValueNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLEnumType,
    GraphQLInterfaceType,
    GraphQLList,
    GraphQLNamedType,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLOutputType,
    GraphQLScalarType,
    GraphQLUnionType,
    InlineFragmentNode,
    ListValueNode,
    ObjectValueNode,
    OperationDefinitionNode,
    SelectionNode,
    SelectionSetNode,
    ValueNode,
    VariableNode,
    get_named_type,
    is_leaf_type,
    print_ast,
)

from gateway.errors import ErrorCode, RequestError
from gateway.planner.plan import (
    PLACEHOLDER_ALIAS,
    SCALAR_JSON_TYPES,
    TYPENAME,
    Field,
    PlanningBudget,
    SelectionSet,
)
from gateway.supergraph import Supergraph
from gateway.supergraph.authorization import Requirement, Requirements

Parent = GraphQLObjectType | GraphQLInterfaceType
FieldOccurrences = list[tuple[str, FieldNode]]
"""The AST nodes that select one response name, each with the name of the type that it is selected on."""


class Normalizer:
    def __init__(
        self,
        supergraph: Supergraph,
        fragments: Mapping[str, FragmentDefinitionNode],
        conditions: Mapping[str, bool],
        budget: PlanningBudget,
        unmet: Requirements,
    ) -> None:
        """`conditions` has the values of the variables that `@skip` and `@include` read.

        `unmet` has the authorization requirements that the caller fails.
        """
        self.requirements: set[Requirement] = set()
        """The authorization requirements of the client's fields that have been normalized so far."""
        self._unmet = unmet
        self._supergraph = supergraph
        self._schema = supergraph.schema
        self._fragments = fragments
        self._conditions = conditions
        self._budget = budget
        self._selections: dict[Hashable, SelectionSet] = {}
        self._keys: dict[Hashable, str] = {}
        self._used_keys = {TYPENAME, PLACEHOLDER_ALIAS}

    def operation(self, operation: OperationDefinitionNode) -> SelectionSet:
        root = self._schema.get_root_type(operation.operation)
        if root is None:
            message = f"The schema has no {operation.operation.value} fields."
            raise RequestError.with_code(ErrorCode.GRAPHQL_VALIDATION_FAILED, message)
        return self._selection(root, [operation.selection_set], None)

    def field_set(self, type_name: str, text: str) -> SelectionSet:
        """Normalizes the field set of a `@key`, `@requires` or `@provides`."""
        nodes = [self._supergraph.joins.field_sets.parse(type_name, text)]
        return self._selection(self._schema.type_map[type_name], nodes, text)

    def _selection(
        self, type_: GraphQLNamedType, selection_sets: Sequence[SelectionSetNode], field_set: str | None
    ) -> SelectionSet:
        """`field_set` is the text of a `@key`, `@requires` or `@provides`, or None for the
        client's fields.
        """
        memo_key = (type_.name, *map(id, selection_sets))
        if memo_key not in self._selections:
            fields = {}
            for parent in self._parent_types(type_, public=field_set is None):
                grouped: dict[str, FieldOccurrences] = {}
                visited_fragments: set[str] = set()
                for selection_set in selection_sets:
                    self._collect_fields(parent, type_.name, selection_set, grouped, visited_fragments)
                fields[parent.name] = tuple(
                    self._field(parent, alias, occurrences, field_set)
                    for alias, occurrences in grouped.items()
                )
            abstract = not isinstance(type_, GraphQLObjectType)
            self._selections[memo_key] = SelectionSet(type_.name, fields, abstract)
        return self._selections[memo_key]

    def _parent_types(self, type_: GraphQLNamedType, *, public: bool) -> Sequence[Parent]:
        """Returns the types to list fields for. With `public`, types that clients cannot see are left out."""
        if isinstance(type_, GraphQLObjectType):
            return [type_]
        assert isinstance(type_, GraphQLInterfaceType | GraphQLUnionType)
        visible = (self._supergraph.api_schema if public else self._schema).type_map
        members = [member for member in self._schema.get_possible_types(type_) if member.name in visible]
        if isinstance(type_, GraphQLInterfaceType) and type_.name in self._supergraph.joins.interface_objects:
            return [type_, *members]
        return members

    def _collect_fields(
        self,
        parent: Parent,
        type_condition: str,
        selection_set: SelectionSetNode,
        grouped: dict[str, FieldOccurrences],
        visited_fragments: set[str],
    ) -> None:
        for node in selection_set.selections:
            if not self._is_included(node):
                continue
            if isinstance(node, FieldNode):
                self._budget.spend()
                grouped.setdefault((node.alias or node.name).value, []).append((type_condition, node))
            elif isinstance(node, InlineFragmentNode):
                condition = node.type_condition.name.value if node.type_condition else type_condition
                if self._applies(condition, parent):
                    self._collect_fields(parent, condition, node.selection_set, grouped, visited_fragments)
            elif isinstance(node, FragmentSpreadNode) and node.name.value not in visited_fragments:
                visited_fragments.add(node.name.value)
                fragment = self._fragments[node.name.value]
                condition = fragment.type_condition.name.value
                if self._applies(condition, parent):
                    self._collect_fields(
                        parent, condition, fragment.selection_set, grouped, visited_fragments
                    )

    def _is_included(self, node: SelectionNode) -> bool:
        for directive in node.directives or ():
            if directive.name.value in ("skip", "include") and directive.arguments:
                value = directive.arguments[0].value
                assert isinstance(value, BooleanValueNode | VariableNode)
                condition_value = (
                    self._conditions[value.name.value] if isinstance(value, VariableNode) else value.value
                )
                if condition_value == (directive.name.value == "skip"):
                    return False
        return True

    def _applies(self, condition: str, parent: Parent) -> bool:
        type_ = self._schema.type_map[condition]
        if isinstance(type_, GraphQLInterfaceType | GraphQLUnionType) and type_ is not parent:
            return self._schema.is_sub_type(type_, parent)
        return type_ is parent

    def _field(
        self, parent: Parent, alias: str, occurrences: FieldOccurrences, field_set: str | None
    ) -> Field:
        nodes = [node for _, node in occurrences]
        name = nodes[0].name.value
        definition = self._schema.get_field(parent, name)
        assert definition is not None, f"{parent.name}.{name} is not in the supergraph"
        # Authorization applies only to the client's fields. The planner may fetch a protected field for a
        # `@key` or `@requires`, because the response contains only the fields that the client selected.
        if field_set is None and (unmet := self._unmet_requirements(parent, name, occurrences)):
            key = self._unique_key(alias, (alias, unmet))
            # The field is never fetched, so it needs no arguments or subfields.
            return Field(
                name, alias, key, definition.type, {}, frozenset(), None, frozenset(), frozenset(), unmet
            )
        argument_nodes = nodes[0].arguments or ()
        arguments = {argument.name.value: print_ast(argument.value) for argument in argument_nodes}
        variables = frozenset(
            variable for argument in argument_nodes for variable in _variables(argument.value)
        )
        selection_sets = [node.selection_set for node in nodes if node.selection_set]
        selection = (
            self._selection(get_named_type(definition.type), selection_sets, field_set)
            if selection_sets
            else None
        )
        key = TYPENAME
        if name != TYPENAME:
            # When the planner adds a field that has subfields, that field gets its own key, even if the
            # client selects it too. With a shared key, an error in one of the client's subfields could turn
            # the whole object into null, including the subfields that the planner needs.
            owning_field_set = field_set if selection else None
            shape = self._response_shape(parent.name, name, definition.type)
            key = self._unique_key(alias, (alias, name, tuple(arguments.items()), shape, owning_field_set))
        node_ids = frozenset(map(id, nodes))
        return Field(
            name,
            alias,
            key,
            definition.type,
            arguments,
            variables,
            selection,
            node_ids,
            _json_types(definition.type),
        )

    def _unmet_requirements(self, parent: Parent, name: str, occurrences: FieldOccurrences) -> Requirements:
        needed: set[Requirement] = set()
        for owner in {parent.name, *(type_condition for type_condition, _ in occurrences)}:
            needed.update(self._supergraph.requirements.get((owner, name), ()))
        self.requirements |= needed
        return self._unmet & needed

    def _response_shape(self, parent: str, name: str, type_: GraphQLOutputType) -> Hashable:
        """Returns the field's shape. Fields of equal shape may share a response name in every subgraph.

        The shape is the field's type or, for a composite type, only its list and non-null wrappers. If the
        subgraphs' definitions of the field (`sources`) differ in shape, the parent type's name is returned
        instead.
        """
        shapes = {str(type_), *(source.type for source in self._supergraph.joins.sources[parent, name])}
        if not is_leaf_type(get_named_type(type_)):
            shapes = {shape.replace(shape.strip("[]!"), "") for shape in shapes}
        return shapes.pop() if len(shapes) == 1 else (parent,)

    def _unique_key(self, alias: str, memo_key: Hashable) -> str:
        """Returns a field's key: its alias, with a numeric suffix if a different field has that key."""
        if memo_key not in self._keys:
            # GraphQL reserves names that begin with two underscores.
            key = stem = "_" + alias.lstrip("_") if alias.startswith("__") else alias
            number = 1
            while key in self._used_keys:
                self._budget.spend()
                number += 1
                key = f"{stem.rstrip('_')}_{number}"
            self._used_keys.add(key)
            self._keys[memo_key] = key
        return self._keys[memo_key]


def _json_types(type_: GraphQLOutputType) -> frozenset[type]:
    """Returns the Python types that a non-null value can have. Empty for a custom scalar, which
    can have any.
    """
    if isinstance(type_, GraphQLNonNull):
        return _json_types(type_.of_type)
    if isinstance(type_, GraphQLScalarType):
        return SCALAR_JSON_TYPES.get(type_.name, frozenset())
    if isinstance(type_, GraphQLList):
        return frozenset({list})
    return frozenset({str if isinstance(type_, GraphQLEnumType) else dict})


def _variables(value: ValueNode) -> Iterator[str]:
    if isinstance(value, VariableNode):
        yield value.name.value
    elif isinstance(value, ListValueNode):
        for item in value.values or ():
            yield from _variables(item)
    elif isinstance(value, ObjectValueNode):
        for field in value.fields or ():
            yield from _variables(field.value)
