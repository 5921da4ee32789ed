"""Persisted-query manifests, as Apollo's and Relay's tools write them."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from core.errors import BadInputError
from gateway.files import read_text


class _ApolloOperation(msgspec.Struct, frozen=True):
    id: str
    body: str


class _ApolloManifest(msgspec.Struct, frozen=True):
    format: Literal["apollo-persisted-query-manifest"]
    version: Literal[1]
    operations: list[_ApolloOperation]


def manifest_in(path: Path) -> dict[str, str]:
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
