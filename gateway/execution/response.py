"""Builds the client's GraphQL response from a finished execution, within the limit on response size.

The result tree holds the merged subgraph results, and shaping turns it into the response's `data`. This
module also builds the error for an operation that exceeds a limit while it runs.
"""

import asyncio

import msgspec

from core.work import WorkLimitError
from core.work.scheduler import BusyError
from gateway.errors import ErrorCode, coded_error
from gateway.execution.executor import Execution
from gateway.execution.shaping import ResponseTooLargeError, Shaper
from gateway.limits import Limits, limit_exceeded
from gateway.planner.plan import SelectionSet
from gateway.subgraphs.protocol import Json

_MAX_FIELD_ERRORS = 200
# Shaping is synchronous. Above this many units of work (about 60 ms of CPU time) it runs in a thread, so that
# the event loop can run at each switch of the GIL. `tree_work` is the estimate for one result tree.
_THREAD_THRESHOLD_WORK = 60_000

LIMIT_EXCEPTIONS = (WorkLimitError, ResponseTooLargeError)
_ADVICE = "Ask for fewer locations or fields, or for shorter ranges"


async def build_response(
    execution: Execution, selection: SelectionSet, shape: Shaper | None, max_bytes: int
) -> Json:
    """Shapes the result tree into the response. Without `shape`, `data` is null.

    Raises ResponseTooLargeError if the response is larger than `max_bytes`.
    """
    # Finding the errors' paths takes another walk over the whole tree. `checkpoint` charges that to the
    # request's CPU budget, and pauses the request if others need the event loop.
    await execution.budget.checkpoint(2 * execution.tree_work if execution.field_errors.errors else 0)
    if execution.tree_work > _THREAD_THRESHOLD_WORK:
        return await asyncio.to_thread(_shape_response, execution, selection, shape, max_bytes)
    return _shape_response(execution, selection, shape, max_bytes)


def _shape_response(
    execution: Execution, selection: SelectionSet, shape: Shaper | None, max_bytes: int
) -> Json:
    field_errors = execution.field_errors
    # Aliases are not in the result tree, so they can make the response larger than the tree. `shape` adds up
    # their size in `alias_and_typename_bytes`.
    field_errors.alias_and_typename_bytes = 0
    response: Json = {"data": shape(execution.root, field_errors) if shape else None}
    if field_errors.errors:
        errors = response["errors"] = field_errors.with_paths(selection, execution.root)
        if (omitted := len(errors) - _MAX_FIELD_ERRORS) > 0:
            message = f"A response lists at most {_MAX_FIELD_ERRORS} errors. Left out: {omitted:,}."
            errors[_MAX_FIELD_ERRORS:] = [coded_error(ErrorCode.LIMIT_EXCEEDED, message)]
    # `tree_bytes` is the tree's size as JSON. With `alias_and_typename_bytes`, that is an upper bound on the
    # size of `data`, so most responses need not be encoded to be measured.
    may_be_too_large = (
        field_errors.errors or execution.tree_bytes + field_errors.alias_and_typename_bytes > max_bytes
    )
    if may_be_too_large and len(msgspec.json.encode(response)) > max_bytes:
        raise ResponseTooLargeError
    return response


def limit_error(exception: Exception, limits: Limits) -> Json:
    """Returns the GraphQL error for an exception that stopped an operation during execution."""
    match exception:
        case BusyError():
            return coded_error(ErrorCode.SUBGRAPH_UNAVAILABLE, str(exception))
        case ResponseTooLargeError():
            reason = f"The response is larger than the limit of {limits.answer_bytes:,} bytes"
            return limit_exceeded("answer_bytes", reason, _ADVICE).errors[0]
        case TimeoutError():
            reason = f"The operation was stopped after {limits.query_seconds:g} s, which is the limit"
            return limit_exceeded("query_seconds", reason, _ADVICE).errors[0]
    return coded_error(ErrorCode.LIMIT_EXCEEDED, str(exception))
