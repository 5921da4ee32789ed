"""Reads persisted query manifests, and validates them before they are registered.

A manifest lists a client's GraphQL operations by id, in Apollo's or Relay's format.
"""

import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from graphql import OperationDefinitionNode, parse

from core.errors import BadInputError
from gateway.engine import Engine
from gateway.errors import ErrorCode, RequestError
from gateway.files import read_text
from gateway.persisted.documents import bare_id

MAX_ID_LENGTH = 200
_MAX_PROBLEMS_SHOWN = 20
_ID = re.compile(rf"[!-~]{{1,{MAX_ID_LENGTH}}}")
_OPERATION_NAME = re.compile(r"\b(?:query|mutation|subscription)\s+(\w{1,100})", re.ASCII)


class _ApolloOperation(msgspec.Struct, frozen=True):
    id: str
    body: str


class _ApolloManifest(msgspec.Struct, frozen=True):
    format: Literal["apollo-persisted-query-manifest"]
    version: Literal[1]
    operations: list[_ApolloOperation]


class ValidatedOperation(NamedTuple):
    name: str
    text: str


def read_manifest_file(path: Path) -> dict[str, str]:
    data = read_text(path).encode()
    try:
        return read_manifest(data)
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None


def read_manifest(data: bytes) -> dict[str, str]:
    """Returns each query's text by its id.

    The queries are not parsed, and the caller must limit the size of `data`.
    """
    try:
        manifest = msgspec.json.decode(data.decode("utf-8-sig"), type=dict[str, Any])
        # Relay's format is a flat object of ids and texts. In Apollo's, `operations` is a list.
        if isinstance(manifest.get("operations", ""), str):
            return msgspec.convert(manifest, dict[str, str])
        operations = msgspec.convert(manifest, _ApolloManifest).operations
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInputError(
            f"the manifest cannot be read ({error}); give Apollo's persisted-query manifest, "
            "or Relay's JSON object of ids and queries"
        ) from None
    queries: dict[str, str] = {}
    for operation in operations:
        if queries.setdefault(operation.id, operation.body) != operation.body:
            raise BadInputError(f"the manifest gives two queries the id {operation.id!r}; generate it again")
    return queries


def validate_manifest(path: Path, engine: Engine, max_operations: int) -> dict[str, ValidatedOperation]:
    """Reads a manifest that is about to be registered, and returns its operations by id.

    It raises BadInputError unless the gateway would accept every one of them.
    """
    queries = read_manifest_file(path)
    if not queries:
        raise BadInputError(f"{path} holds no operations; check where its generator looks for them")
    if len(queries) > max_operations:
        raise BadInputError(f"{path} holds {len(queries):,} operations, and the limit is {max_operations:,}")
    validated: dict[str, ValidatedOperation] = {}
    problems = []
    for raw_id, text in queries.items():
        id = bare_id(raw_id)
        if not _ID.fullmatch(id):
            problems.append(
                f"{raw_id[:MAX_ID_LENGTH]!r}: An id is 1 to {MAX_ID_LENGTH} ASCII characters, without spaces."
            )
        elif id in validated and validated[id].text != text:
            problems.append(
                f"{id}: Two operations have this id, one with the `sha256:` prefix and one without."
            )
        else:
            try:
                validated[id] = ValidatedOperation(_validate_document(text, engine), text)
            except RequestError as error:
                name_match = _OPERATION_NAME.search(text)
                problems.append(f"{name_match[1]} ({id}): {error}" if name_match else f"{id}: {error}")
    if problems:
        summary = f"{path}: nothing was registered, as {len(problems):,} of {len(queries):,} cannot be run:"
        raise BadInputError("\n  ".join([summary, *problems[:_MAX_PROBLEMS_SHOWN]]))
    return validated


def _validate_document(text: str, engine: Engine) -> str:
    """Validates and plans each operation in the document, and returns their names joined by commas."""
    if "\0" in text:
        raise RequestError.with_code(
            ErrorCode.BAD_USER_INPUT, r"It holds a NUL character. Write that as \u0000."
        )
    try:
        return engine.prepare(text).name or ""
    except RequestError as error:
        # BAD_USER_INPUT here means that the document is valid but has several operations.
        if error.code != ErrorCode.BAD_USER_INPUT:
            raise
    definitions = parse(text).definitions
    names = [
        definition.name.value
        for definition in definitions
        if isinstance(definition, OperationDefinitionNode) and definition.name
    ]
    for name in names or [""]:
        engine.prepare(text, name or None)
    return ",".join(names)
