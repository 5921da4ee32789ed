"""Creates all of Barograph's OpenTelemetry spans.

Import this module only when tracing is enabled, because it loads OpenTelemetry.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer

from core.observability import request_ids


@contextmanager
def record_span(
    tracer: Tracer, name: str, kind: SpanKind, attributes: Mapping[str, str], parent: Context | None = None
) -> Iterator[Span]:
    """Runs the block in a span. Only an exception's type is recorded, as its message may hold a secret."""
    attributes = {**attributes, "barograph.request_id": request_ids.current() or ""}
    with tracer.start_as_current_span(
        name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except Exception as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(StatusCode.ERROR)
            raise
