"""The specification's validation rules, with the work of the quadratic one bounded."""

from typing import Any

from graphql import (
    ASTValidationRule,
    GraphQLError,
    MaxIntrospectionDepthRule,
    OverlappingFieldsCanBeMergedRule,
    SelectionSetNode,
    ValidationContext,
    specified_rules,
)

from gateway.errors import Code, RequestError
from gateway.limits import Limits, exceeded

_COMPARISONS_PER_STEP = 2
"""One comparison of overlapping fields is faster than one planning step, so twice as many are allowed."""


def bounded_rules(limits: Limits) -> list[type[ASTValidationRule]]:
    """Returns the specification's validation rules, with a budget on the quadratic rule for overlapping
    fields.
    """

    class BoundedOverlappingFieldsRule(OverlappingFieldsCanBeMergedRule):
        def __init__(self, context: ValidationContext) -> None:
            super().__init__(context)
            self.rule_context.remaining_complexity_budget = limits.planning_work * _COMPARISONS_PER_STEP

        def enter_selection_set(self, selection_set: SelectionSetNode, *args: Any) -> None:
            try:
                super().enter_selection_set(selection_set, *args)
            except GraphQLError:
                if self.rule_context.remaining_complexity_budget >= 0:
                    raise
                problem = f"The repeated fields take more than {limits.planning_work:,} steps to merge"
                raise exceeded("planning_work", problem, "Ask for each once") from None

    replacements: dict[type[ASTValidationRule], type[ASTValidationRule]] = {
        OverlappingFieldsCanBeMergedRule: BoundedOverlappingFieldsRule,
        MaxIntrospectionDepthRule: _IntrospectionDepthRule,
    }
    return [replacements.get(rule, rule) for rule in specified_rules]


class _IntrospectionDepthRule(MaxIntrospectionDepthRule):
    def report_error(self, error: GraphQLError) -> None:
        message = "Introspection nests more than 2 lists of fields or types. Ask for each type by its name."
        raise RequestError.of(Code.LIMIT_EXCEEDED, message)
