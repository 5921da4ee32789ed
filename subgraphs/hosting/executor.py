"""The fast executor: a subclass of Strawberry's executor that enforces the request's work (CPU) budget.

It charges each field to the budget, yields to other requests in the middle of long lists, and takes a
shortcut for rows: objects of which only plain attributes (columns) are selected. It relies on private parts
of Strawberry and graphql-core, so `fast_path.py` checks those before this executor is used.

One unit of work is about a microsecond. When the budget is exceeded, `spend` raises and `try_spend` returns
False.
"""

from collections.abc import Iterable, Sequence
from inspect import isawaitable, iscoroutine
from typing import Any, NamedTuple, Self, cast

from graphql import (
    GraphQLObjectType,
    GraphQLOutputType,
    GraphQLResolveInfo,
    get_named_type,
    get_nullable_type,
    is_abstract_type,
    value_from_ast_untyped,
)
from graphql.execution.collect_fields import FieldDetailsList, GroupedFieldSet
from graphql.pyutils import Path
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from core.http.graphql import Json
from core.work import Budget
from subgraphs.hosting.costs import (
    AWAITED_FIELD_WORK,
    ERROR_WORK,
    FIELD_WORK,
    LIST_ITEM_WORK,
    OUTPUT_CHARACTERS_PER_WORK,
    work_of_arguments,
)
from subgraphs.hosting.errors import execution_response
from subgraphs.hosting.rows import Attributes, Columns, count_characters, serialize_row, serialize_rows

# A row in a list costs ROW_WORK units, plus one unit for every ROW_VALUES_PER_WORK of its values.
ROW_WORK = 2
ROW_VALUES_PER_WORK = 5
# A list is completed in chunks of about this many fields, and the request can be paused before each chunk.
CHUNK_FIELDS = 1_000
# The same for a list of rows, whose values are much cheaper.
CHUNK_ROW_VALUES = 20_000
# A computed attribute, which charges for its own work, may take as long as this many plain values.
VALUES_PER_COMPUTED_ATTRIBUTE = 30


class _ChunkPath(NamedTuple):
    """Wraps a list's path, so that the items of a later chunk get their indexes in the whole list."""

    path: Path
    start: int

    def add_key(self, index: int, typename: str | None = None) -> Path:
        return self.path.add_key(self.start + index, typename)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.path, name)


class MeteredExecutor(StrawberryGraphQLCoreExecutionContext):
    """Executes one operation. Once the budget is spent, every remaining field resolves to null.

    `run` then discards the result and raises. Raising inside thousands of tasks instead would leave
    reference cycles that take the garbage collector a long time to free.
    """

    budget: Budget
    """Set before each execution."""

    def __init__(self, *args: Any, attributes: Attributes, **kwargs: Any) -> None:
        """`attributes` holds the fields that only read an attribute, by type name and field name."""
        super().__init__(*args, **kwargs)
        self._attributes = attributes
        self._row_columns: dict[int, tuple[GroupedFieldSet, Columns]] = {}
        """Keyed by `id(selection)`. The selection is stored too, so that Python cannot reuse that id."""
        self._argument_work: dict[int, int] = {}
        """Keyed by the `id` of a field's syntax node."""

    async def run(self, budget: Budget) -> Json:
        self.budget = budget
        result: Any = self.execute_operation()
        result = await result if isawaitable(result) else result
        # This raises if the budget ran out during execution.
        budget.spend(0)
        return execution_response(result.data, result.errors)

    def build_per_event_executor(self, payload: Any) -> Self:
        executor = cast(Self, super().build_per_event_executor(payload))
        # Each subscription event collects its fields again, so caches shared by all events would only grow.
        executor._row_columns, executor._relevant_sub_fields = {}, {}
        return executor

    def execute_fields(
        self,
        parent_type: GraphQLObjectType,
        source_value: Any,
        path: Path | None,
        grouped_field_set: GroupedFieldSet,
        position_context: Any,
    ) -> Any:
        columns = self._columns(parent_type, grouped_field_set)
        if columns and (row := serialize_row(source_value, columns)):
            self.budget.try_spend(
                len(columns) + count_characters([row], columns) // OUTPUT_CHARACTERS_PER_WORK
            )
            return row
        return super().execute_fields(parent_type, source_value, path, grouped_field_set, position_context)

    def execute_field(
        self,
        parent_type: GraphQLObjectType,
        source: Any,
        field_details_list: FieldDetailsList,
        path: Path,
        position_context: Any,
    ) -> Any:
        node = field_details_list[0].node
        if not self.budget.try_spend(FIELD_WORK + (self._work_of_arguments(node) if node.arguments else 0)):
            return None
        result = super().execute_field(parent_type, source, field_details_list, path, position_context)
        characters = len(str(path.key)) + (len(result) if type(result) is str else 0)
        self.budget.try_spend(
            characters // OUTPUT_CHARACTERS_PER_WORK + (AWAITED_FIELD_WORK if iscoroutine(result) else 0)
        )
        return result

    def handle_field_error(self, raw_error: Exception, *args: Any, **kwargs: Any) -> None:
        if self.budget.try_spend(ERROR_WORK):
            super().handle_field_error(raw_error, *args, **kwargs)
        else:
            # The error is discarded. Keeping its traceback would leave a reference cycle.
            raw_error.__traceback__ = None

    def complete_iterable_value(
        self,
        item_type: GraphQLOutputType,
        field_details_list: FieldDetailsList,
        info: "GraphQLResolveInfo[Any]",
        path: Path,
        items: Iterable[Any],
        position_context: Any,
    ) -> Any:
        all_items = items if type(items) is list else list(items)
        if not all_items:
            return []
        chunk_size, columns = self._plan_chunks(item_type, field_details_list)

        def complete(chunk: Sequence[Any], start: int) -> Any:
            if columns and len(chunk) > 1:
                # Each chunk also has a fixed charge, equal to that of 8 rows.
                self.budget.spend(
                    (len(chunk) + 8) * (len(columns) + ROW_WORK * ROW_VALUES_PER_WORK) // ROW_VALUES_PER_WORK
                )
                if _all_pass_type_check(item_type, chunk, info) and (rows := serialize_rows(chunk, columns)):
                    self.budget.spend(count_characters(rows, columns) // OUTPUT_CHARACTERS_PER_WORK)
                    return rows
            self.budget.spend(LIST_ITEM_WORK * len(chunk))
            chunk_path = cast(Path, _ChunkPath(path, start)) if start else path
            return super(MeteredExecutor, self).complete_iterable_value(
                item_type, field_details_list, info, chunk_path, chunk, position_context
            )

        async def complete_in_chunks() -> list[Any]:
            completed: list[Any] = []
            for start in range(0, len(all_items), chunk_size):
                await self.budget.checkpoint()
                chunk = complete(all_items[start : start + chunk_size], start)
                completed += await chunk if self.is_awaitable(chunk) else chunk
            return completed

        # `must_wait` is true if this request has to pause for other requests, which needs the async path.
        if len(all_items) > chunk_size or self.budget.must_wait():
            return complete_in_chunks()
        return complete(all_items, 0)

    def _plan_chunks(self, item_type: GraphQLOutputType, details: FieldDetailsList) -> tuple[int, Columns]:
        """Returns the number of items per chunk, and the items' columns if they are rows."""
        type_: Any = get_nullable_type(item_type)
        if isinstance(type_, GraphQLObjectType):
            selection = self.collect_subfields(type_, details)[0]
            columns = self._columns(type_, selection)
            computed = sum(attribute.is_computed for _, attribute in columns)
            width = len(selection) + 1 + VALUES_PER_COMPUTED_ATTRIBUTE * computed
            return (CHUNK_ROW_VALUES if columns else CHUNK_FIELDS) // width + 1, columns
        type_ = get_named_type(type_)
        possible = self.schema.get_possible_types(type_) if is_abstract_type(type_) else ()
        fields = max((len(self.collect_subfields(member, details)[0]) for member in possible), default=0)
        return CHUNK_FIELDS // (fields + 1) + 1, []

    def _columns(self, type_: GraphQLObjectType, selection: GroupedFieldSet) -> Columns:
        """Returns the selected attributes, or an empty list if the selection has any other kind of field."""
        if cached := self._row_columns.get(id(selection)):
            return cached[1]
        columns = [
            (alias, attribute)
            for alias, details in selection.items()
            if (attribute := self._attributes.get((type_.name, details[0].node.name.value)))
        ]
        if len(columns) < len(selection):
            columns = []
        self._row_columns[id(selection)] = (selection, columns)
        return columns

    def _work_of_arguments(self, node: Any) -> int:
        """Arguments are charged for every parent object, because the libraries convert them each time."""
        if id(node) not in self._argument_work:
            self._argument_work[id(node)] = work_of_arguments(
                value_from_ast_untyped(argument.value, self.variable_values.coerced)
                for argument in node.arguments
            )
        return self._argument_work[id(node)]


def _all_pass_type_check(item_type: Any, items: Sequence[object], info: "GraphQLResolveInfo[Any]") -> bool:
    """Returns whether every item passes its object type's `is_type_of`, as graphql-core would require."""
    is_type_of = cast(GraphQLObjectType, get_nullable_type(item_type)).is_type_of
    try:
        return is_type_of is None or all(is_type_of(item, info) is True for item in items)
    except Exception:
        return False
