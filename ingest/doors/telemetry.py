"""`POST /v1/telemetry`. It is bare ASGI, because a storm multiplies its load by sixty."""

import msgspec

from core import clock
from core.asgi import Receive, Scope, Send, respond, respond_problem
from ingest.doors.http import HeldBody, answer_refusal
from ingest.doors.telemetry_body import read_reports
from ingest.intake import Intake, bearer_key

PATH = "/v1/telemetry"
# This fits 5,000 readings with every standard field as indented JSON, or with about 25 more sensors each as
# compact JSON. A station with more sensors must send fewer readings per request, because the limit also
# bounds how long parsing blocks the event loop.
MAX_BODY_BYTES = 4 * 2**20


class _AcceptedResponse(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    accepted: int
    report_every: int
    warnings: list[str] = []


class TelemetryDoor:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            await respond_problem(send, 405, "Send readings by POST.", [(b"allow", b"POST")])
            return
        # The headers are reversed so that, if a header is repeated, its first value wins.
        intake, request_headers = self._intake, dict(reversed(scope["headers"]))
        try:
            key = bearer_key(request_headers.get(b"authorization", b"").decode("latin-1"))
            station, headers = await intake.admit(key, intake.addresses.of(scope))
            with HeldBody(intake.bodies) as budgeted_body:
                body = await budgeted_body.read(scope, receive, MAX_BODY_BYTES)
                received_at = clock.now()
                idempotency_key = request_headers.get(b"idempotency-key", b"").decode("latin-1")
                reports = read_reports(body, received_at)
                warnings = await intake.accept(station, reports, received_at, idempotency_key)
        except Exception as error:
            await answer_refusal(intake, send, error, "Send it as `Authorization: Bearer KEY`.")
        else:
            response = _AcceptedResponse(len(reports), station.report_every, warnings)
            await respond(send, 202, msgspec.json.encode(response), headers=headers)
