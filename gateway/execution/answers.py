"""Turns a finished run into the client's answer, within the limit on its size."""

import asyncio

import msgspec

from gateway.errors import Code, coded_error
from gateway.execution.project import AnswerTooLargeError, Projection
from gateway.execution.run import Run
from gateway.planner.plan import Selection
from gateway.subgraph import Json

_MAX_FIELD_ERRORS = 200
# Shaping cannot pause. In a thread, it lets the event loop run at each switch of the GIL.
_WORK_IN_THREAD = 60_000


async def answer_of(run: Run, selection: Selection, project: Projection | None, max_bytes: int) -> Json:
    """Without `project`, the data is null. Raises AnswerTooLargeError."""
    # Finding the errors' paths walks the whole tree again.
    await run.budget.checkpoint(2 * run.tree_work if run.failures.errors else 0)
    if run.tree_work > _WORK_IN_THREAD:
        return await asyncio.to_thread(_shape, run, selection, project, max_bytes)
    return _shape(run, selection, project, max_bytes)


def _shape(run: Run, selection: Selection, project: Projection | None, max_bytes: int) -> Json:
    failures = run.failures
    failures.key_bytes = 0
    answer: Json = {"data": project(run.root, failures) if project else None}
    if failures.errors:
        errors = answer["errors"] = failures.report(selection, run.root)
        if (more := len(errors) - _MAX_FIELD_ERRORS) > 0:
            message = f"An answer lists at most {_MAX_FIELD_ERRORS} errors. Left out: {more:,}."
            errors[_MAX_FIELD_ERRORS:] = [coded_error(Code.LIMIT_EXCEEDED, message)]
    # The sum is an upper bound for the data, so most answers need no exact measurement.
    may_be_too_large = failures.errors or run.tree_bytes + failures.key_bytes > max_bytes
    if may_be_too_large and len(msgspec.json.encode(answer)) > max_bytes:
        raise AnswerTooLargeError
    return answer
