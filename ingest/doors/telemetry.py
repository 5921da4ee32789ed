"""`POST /v1/telemetry`. It is bare ASGI, because a storm multiplies its load by sixty."""

import msgspec

from core import clock
from core.asgi import Receive, Scope, Send, respond, respond_problem
from ingest.doors.http import HeldBody, answer_refusal
from ingest.doors.telemetry_body import read_reports
from ingest.intake import Intake, bearer_key

PATH = "/v1/telemetry"
# Room for 5,000 readings with every standard field, indented, or with about 25 sensors besides if compact.
# A station with more sends fewer readings at once: the limit also bounds how long parsing holds up the loop.
MAX_BODY_BYTES = 4 * 2**20


class _Accepted(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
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
        # Reversed, so that of a repeated header the first counts.
        intake, given = self._intake, dict(reversed(scope["headers"]))
        try:
            key = bearer_key(given.get(b"authorization", b"").decode("latin-1"))
            station, headers = await intake.admit(key, intake.addresses.of(scope))
            with HeldBody(intake.bodies) as held:
                body = await held.read(scope, receive, MAX_BODY_BYTES)
                received_at = clock.now()
                idempotency_key = given.get(b"idempotency-key", b"").decode("latin-1")
                reports = read_reports(body, received_at)
                warnings = await intake.accept(station, reports, received_at, idempotency_key)
        except Exception as error:
            await answer_refusal(intake, send, error, "Send it as `Authorization: Bearer KEY`.")
        else:
            answer = _Accepted(len(reports), station.report_every, warnings)
            await respond(send, 202, msgspec.json.encode(answer), headers=headers)
