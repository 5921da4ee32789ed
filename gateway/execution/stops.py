"""What a client is told when a limit stops its operation while it runs."""

from core.work import WorkLimitError
from core.work.scheduler import BusyError
from gateway.errors import Code, coded_error
from gateway.execution.project import AnswerTooLargeError
from gateway.limits import Limits, exceeded
from gateway.subgraph import Json

OVER_LIMIT = (WorkLimitError, AnswerTooLargeError)
_LESS = "Ask for fewer places or fields, or for shorter ranges"


def error_of(stop: Exception, limits: Limits) -> Json:
    match stop:
        case BusyError():
            return coded_error(Code.SUBGRAPH_UNAVAILABLE, str(stop))
        case AnswerTooLargeError():
            reason = f"The answer is larger than the limit of {limits.answer_bytes:,} bytes"
            return exceeded("answer_bytes", reason, _LESS).errors[0]
        case TimeoutError():
            reason = f"The operation was stopped after {limits.query_seconds:g} s, which is the limit"
            return exceeded("query_seconds", reason, _LESS).errors[0]
    return coded_error(Code.LIMIT_EXCEEDED, str(stop))
