"""What the HTTP doors share: reading a body within bounds, and answering refusals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from core.asgi import (
    BodyTooLargeError,
    ClientGoneError,
    Message,
    Receive,
    Scope,
    Send,
    prioritize,
    read_body,
    respond_problem,
)
from core.errors import UnavailableError
from core.graphql_http import RefusedRequestError
from core.rates.limiter import RateLimitedError
from ingest.budget import Budget
from ingest.doors.outcomes import counting_refusals
from ingest.intake import RETRY_SECONDS, Intake, RefusedBodyError, UnknownKeyError, explain_outage


@asynccontextmanager
async def held_body(scope: Scope, receive: Receive, limit: int, budget: Budget) -> AsyncIterator[bytes]:
    """An admitted station's body, which counts against the budget from its first byte to the block's end."""
    prioritize(scope)
    taken = 0

    async def counted() -> Message:
        nonlocal taken
        message = await receive()
        size = len(message.get("body", b""))
        budget.take(size)
        taken += size
        return message

    try:
        yield await read_body(scope, counted, limit)
    finally:
        budget.give_back(taken)


@asynccontextmanager
async def answering_refusals(intake: Intake, send: Send, key_hint: str) -> AsyncIterator[None]:
    try:
        with counting_refusals(intake.refusals):
            yield
    except ClientGoneError:
        pass
    except UnknownKeyError as error:
        await respond_problem(send, 401, f"{error} {key_hint}", [(b"www-authenticate", b"Bearer")])
    except RateLimitedError as error:
        await respond_problem(send, 429, str(error), error.headers)
    except BodyTooLargeError as error:
        await respond_problem(send, 413, str(error))
    except RefusedRequestError as error:
        await respond_problem(send, error.status, str(error), error.headers)
    except RefusedBodyError as error:
        errors = [{"item": item, "field": f.field, "detail": f.message} for item, f in error.faults]
        await respond_problem(send, error.status, str(error), errors=errors)
    except UnavailableError as error:
        await respond_problem(send, 503, explain_outage(error), [(b"retry-after", b"%d" % RETRY_SECONDS)])
