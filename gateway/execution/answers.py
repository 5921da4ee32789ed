"""Turns a finished run into the client's answer, within the limit on its size."""

import asyncio

import msgspec

from gateway.errors import Code, coded_error
from gateway.execution.project import AnswerTooLargeError, Projection
from gateway.execution.run import Run
from gateway.planner.plan import Selection
from gateway.subgraph import Json

_MAX_FIELD_ERRORS = 200
# Shaping is synchronous. Above this much work (about 60 ms of CPU time) it runs in a thread, so that the
# event loop can run at each switch of the GIL.
_THREAD_THRESHOLD_WORK = 60_000


async def answer_of(execution: Run, selection: Selection, shape: Projection | None, max_bytes: int) -> Json:
    """Shapes the result tree into the response. Without `shape`, `data` is null.

    Raises ResponseTooLargeError if the response is larger than `max_bytes`.
    """
    # Finding the errors' paths takes another walk over the whole tree, which is charged to the request.
    await execution.budget.checkpoint(2 * execution.tree_work if execution.failures.errors else 0)
    if execution.tree_work > _THREAD_THRESHOLD_WORK:
        return await asyncio.to_thread(_shape_response, execution, selection, shape, max_bytes)
    return _shape_response(execution, selection, shape, max_bytes)


def _shape_response(execution: Run, selection: Selection, shape: Projection | None, max_bytes: int) -> Json:
    field_errors = execution.failures
    field_errors.key_bytes = 0
    response: Json = {"data": shape(execution.root, field_errors) if shape else None}
    if field_errors.errors:
        errors = response["errors"] = field_errors.report(selection, execution.root)
        if (omitted := len(errors) - _MAX_FIELD_ERRORS) > 0:
            message = f"A response lists at most {_MAX_FIELD_ERRORS} errors. Left out: {omitted:,}."
            errors[_MAX_FIELD_ERRORS:] = [coded_error(Code.LIMIT_EXCEEDED, message)]
    # The sum is an upper bound on the size of `data`, so most responses need not be encoded to be measured.
    may_be_too_large = field_errors.errors or execution.tree_bytes + field_errors.key_bytes > max_bytes
    if may_be_too_large and len(msgspec.json.encode(response)) > max_bytes:
        raise AnswerTooLargeError
    return response
