"""Builds the FastAPI app that every process has, with `/healthz`, `/readyz` and `/openapi.json`."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from barograph.serving import problems
from barograph.serving.readiness import Readiness

_RETRY_HEADER = {"retry-after": "2"}


class _WebApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            document = super().openapi()
            document.setdefault("components", {}).setdefault("schemas", {})["Problem"] = problems.SCHEMA
            for hook in self.state.openapi_hooks:
                hook(document)
        return super().openapi()


def web_app(readiness: Readiness, has_graphql: bool) -> FastAPI:
    """Builds the app. Functions appended to its `state.openapi_hooks` can extend /openapi.json."""
    app = _WebApp(
        title="Barograph",
        version=version("barograph"),
        docs_url=None,
        redoc_url=None,
        # Behind a proxy that terminates TLS, a trailing-slash redirect would send the caller's token to an
        # http:// URL.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            HTTPException: problems.handle_http_error,
            RequestValidationError: problems.handle_validation_error,
            Exception: problems.handle_unexpected_error,
        },
    )
    app.state.openapi_hooks = []

    @app.get("/healthz", summary="The process is alive")
    async def healthz() -> dict[str, str]:
        return {"status": "alive"}

    not_ready = problems.openapi_responses(
        {503: "The process is stopping, or a component that it needs is unavailable."}
    )

    @app.get(
        "/readyz",
        summary="The process can do its work",
        response_description="`degraded` lists any optional components that are unavailable.",
        response_model=dict[str, str | list[str]],
        responses=not_ready,
    )
    async def readyz() -> JSONResponse:
        if readiness.stopping:
            return problems.problem(503, "Not ready: the process is stopping.", _RETRY_HEADER)
        unavailable, degraded = await readiness.failing_checks()
        if unavailable:
            detail = f"Not ready: it cannot work without {', '.join(unavailable)}."
            return problems.problem(503, detail, _RETRY_HEADER, unavailable=unavailable, degraded=degraded)
        return JSONResponse({"status": "degraded", "degraded": degraded} if degraded else {"status": "ready"})

    if has_graphql:

        @app.get("/", include_in_schema=False)
        async def home() -> RedirectResponse:
            return RedirectResponse("graphql")

    return app
