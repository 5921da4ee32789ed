"""Records a span for each HTTP request, and exports the process's spans to an OpenTelemetry collector.

This module is imported only if OTEL_EXPORTER_OTLP_ENDPOINT is set.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from barograph.serving.middleware import StatusRecorder
from core.errors import BadInputError
from core.http.asgi import App, Receive, Scope, Send, header
from core.observability.spans import record_span

FLUSH_TIMEOUT_SECONDS = 3
_UNTRACED_PATHS = ("/healthz", "/readyz", "/metrics")
_extract_trace_context = TraceContextTextMapPropagator().extract


def start_tracing(resources: AsyncExitStack) -> Tracer:
    """Returns a tracer whose spans are flushed when `resources` closes.

    The provider is not registered globally, because FastAPI and the Elasticsearch client would then record
    URLs, which may hold secrets.
    """
    _check_settings()
    default_resource = Resource.create({"service.name": "barograph", "service.version": version("barograph")})
    try:
        provider = TracerProvider(
            resource=default_resource.merge(OTELResourceDetector().detect()), shutdown_on_exit=False
        )
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    except ValueError as error:
        raise BadInputError(f"an OTEL_ setting is wrong: {error}") from None
    resources.push_async_callback(_flush, provider)
    return provider.get_tracer("barograph")


def _check_settings() -> None:
    if not os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"].startswith(("http://", "https://")):
        raise BadInputError("OTEL_EXPORTER_OTLP_ENDPOINT: write it as a URL, like http://collector:4318")
    if (os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf") != "http/protobuf":
        raise BadInputError(
            "OTEL_EXPORTER_OTLP_PROTOCOL: only http/protobuf is supported, usually on port 4318"
        )


async def _flush(provider: TracerProvider) -> None:
    # The flush runs in a daemon thread, because the SDK would wait 30 seconds for an unresponsive collector.
    flushing = threading.Thread(target=provider.shutdown, daemon=True)
    flushing.start()
    await asyncio.to_thread(flushing.join, FLUSH_TIMEOUT_SECONDS)


def traced(tracer: Tracer, route_pattern: Callable[[Scope], str], app: App) -> App:
    """ASGI middleware that records a server span for each HTTP request, except probes and metric scrapes."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _UNTRACED_PATHS:
            return await app(scope, receive, send)
        recorder = StatusRecorder(scope, send)
        trace_headers = {name: header(scope, name.encode()) or "" for name in ("traceparent", "tracestate")}
        attributes = {"http.request.method": recorder.method}
        with record_span(
            tracer, recorder.method, SpanKind.SERVER, attributes, _extract_trace_context(trace_headers)
        ) as span:
            try:
                return await app(scope, receive, recorder.send)
            finally:
                route = route_pattern(scope)
                span.update_name(f"{recorder.method} {route}")
                span.set_attribute("http.route", route)
                if recorder.status:
                    span.set_attribute("http.response.status_code", recorder.status)
                if recorder.status >= 500:
                    span.set_status(StatusCode.ERROR)

    return serve
