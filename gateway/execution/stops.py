"""What a client is told when a limit stops its operation while it runs."""

from core.work import WorkLimitError
from core.work.scheduler import BusyError
from gateway.errors import Code, coded_error
from gateway.execution.project import AnswerTooLargeError
from gateway.limits import Limits, exceeded
from gateway.subgraph import Json

OVER_LIMIT = (WorkLimitError, AnswerTooLargeError)
_ADVICE = "Ask for fewer locations or fields, or for shorter ranges"


def error_of(exception: Exception, limits: Limits) -> Json:
    """Returns the GraphQL error for an exception that stopped an operation during execution."""
    match exception:
        case BusyError():
            return coded_error(Code.SUBGRAPH_UNAVAILABLE, str(exception))
        case AnswerTooLargeError():
            reason = f"The response is larger than the limit of {limits.answer_bytes:,} bytes"
            return exceeded("answer_bytes", reason, _ADVICE).errors[0]
        case TimeoutError():
            reason = f"The operation was stopped after {limits.query_seconds:g} s, which is the limit"
            return exceeded("query_seconds", reason, _ADVICE).errors[0]
    return coded_error(Code.LIMIT_EXCEEDED, str(exception))
