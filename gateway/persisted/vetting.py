"""Reads a manifest for registering, and refuses it unless the gateway would run all of it."""

import re
from pathlib import Path
from typing import NamedTuple

from graphql import OperationDefinitionNode, parse

from core.errors import BadInputError
from gateway.engine import Engine
from gateway.errors import Code, RequestError
from gateway.persisted.ids import bare_id
from gateway.persisted.manifests import manifest_in

MAX_ID_LENGTH = 200
_MAX_PROBLEMS_SHOWN = 20
_ID = re.compile(rf"[!-~]{{1,{MAX_ID_LENGTH}}}")
_OPERATION_NAME = re.compile(r"\b(?:query|mutation|subscription)\s+(\w{1,100})", re.ASCII)


class ValidatedOperation(NamedTuple):
    name: str
    text: str


def vet_manifest(path: Path, engine: Engine, max_operations: int) -> dict[str, ValidatedOperation]:
    """Reads a manifest that is about to be registered, and returns its operations by id.

    It raises BadInputError unless the gateway would accept every one of them.
    """
    queries = manifest_in(path)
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
            problems.append(f"{id}: Two operations have this id, one of them after `sha256:`.")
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
        raise RequestError.of(Code.BAD_USER_INPUT, r"It holds a NUL character. Write that as \u0000.")
    try:
        return engine.prepare(text).name or ""
    except RequestError as error:
        # BAD_USER_INPUT here means that the document is valid but has several operations.
        if error.code != Code.BAD_USER_INPUT:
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
