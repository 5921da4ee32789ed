"""Sanitizes the errors that a subgraph returns, so that clients never see its internals.

Internals are stack traces, subgraph addresses, `@inaccessible` names and the aliases that the planner
generated.
"""

import logging
import re
from typing import Any

from gateway.errors import UNEXPECTED_ERROR_CODES, ErrorCode, coded_error, with_request_id
from gateway.planner.plan import FetchNode
from gateway.subgraphs.protocol import Json

logger = logging.getLogger(__name__)

SubgraphError = tuple[list[Any], Json]
"""An error's path in the subgraph's response (empty if malformed), and the error to show to the client."""

_DEBUG_EXTENSION = re.compile(
    r"stack.*|.*trace(back)?|exception|original_?error|debug.*|service(_?name)?|file", re.IGNORECASE
)
"""Matches the extension keys in which GraphQL servers put debugging details."""
_STACK_TRACE = re.compile(r"Traceback \(most recent call last\)|\n[ \t]+at \S")
_GENERATED_ALIAS = re.compile(r"\b(?:\w+_|_entities)\d+\b")
_INVALID_FETCH_CODES = (ErrorCode.GRAPHQL_PARSE_FAILED, ErrorCode.GRAPHQL_VALIDATION_FAILED)
"""These mean that the subgraph rejected the gateway's own query, which the client did not write."""
_MAX_NESTING = 8
"""An extension whose value is nested more levels deep than this is removed."""


def sanitize_error(reported: Any, fetch: FetchNode, internals_pattern: re.Pattern[str]) -> SubgraphError:
    """Removes internal extensions from an error. A message that reveals internals is logged and replaced.

    `fetch` is the subgraph request that returned the error. `internals_pattern` matches the subgraphs'
    addresses and the names that are hidden from clients.
    """
    if not isinstance(reported, dict):
        reported = {}
    path = reported.get("path")
    if not isinstance(path, list) or not all(type(step) in (str, int) for step in path):
        path = []
    message, extensions = reported.get("message"), reported.get("extensions")
    code = extensions.get("code") if isinstance(extensions, dict) else None

    def is_internal(text: str) -> bool:
        return bool(
            internals_pattern.search(text)
            or _STACK_TRACE.search(text)
            # A URL counts as internal only in an unexpected error, because a deliberate error may quote a URL
            # that the client sent.
            or ("://" in text and code in UNEXPECTED_ERROR_CODES)
            or any(f" {alias}: " in fetch.query for alias in _GENERATED_ALIAS.findall(text))
        )

    def is_public(value: Any, depth: int = 0) -> bool:
        if depth > _MAX_NESTING:
            return False
        if isinstance(value, dict):
            return all(
                not _DEBUG_EXTENSION.fullmatch(key) and is_public(value[key], depth + 1) for key in value
            )
        if isinstance(value, list):
            return all(is_public(item, depth + 1) for item in value)
        return not (isinstance(value, str) and is_internal(value))

    if not isinstance(message, str) or code in _INVALID_FETCH_CODES or is_internal(message):
        logger.error(
            "subgraph %s reported an error that clients do not see: %.500r",
            fetch.subgraph,
            reported,
        )
        keeps_code = isinstance(code, str) and code not in _INVALID_FETCH_CODES and is_public(code)
        public_code = str(code) if keeps_code else ErrorCode.INTERNAL_SERVER_ERROR
        return path, with_request_id(coded_error(public_code, "The service behind this field failed."))
    error: Json = {"message": message}
    if isinstance(extensions, dict):
        error["extensions"] = {key: value for key, value in extensions.items() if is_public({key: value})}
    if code == ErrorCode.INTERNAL_SERVER_ERROR:
        logger.error("subgraph %s failed at %.200s: %.500s", fetch.subgraph, path, message)
        return path, with_request_id(error)
    return path, error
