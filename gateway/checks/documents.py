"""Loads client operations for the schema check, from GraphQL files or from a persisted query manifest.

Each operation becomes a document of its own, together with the fragments that it uses. A document that does
not parse becomes a `Finding`, which is a problem for the check to report.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphql import (
    DocumentNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    Lexer,
    Node,
    OperationDefinitionNode,
    Source,
    TokenKind,
    Visitor,
    parse,
    print_ast,
    visit,
)

from core.errors import BadInputError
from gateway.checks.findings import Finding, FindingKind
from gateway.files import read_text
from gateway.persisted.manifests import read_manifest_file

_SUFFIXES = (".graphql", ".gql")
_Fragments = Mapping[str, list[FragmentDefinitionNode]]


@dataclass(frozen=True)
class ClientOperation:
    label: str
    document: DocumentNode
    """The operation's definition, followed by the fragments that it uses."""
    manifest: Path | None = None

    def finding(self, message: str, node: Node | None = None) -> Finding:
        location = (node or self.document.definitions[0]).loc
        if location is None:
            return Finding(FindingKind.OPERATION, f"{self.label}: {message}", self.manifest)
        file = Path(location.source.name)
        return Finding(FindingKind.OPERATION, f"{self.label}: {message}", file, location.start_token.line)


def read_operations(path: Path) -> list[ClientOperation | Finding]:
    """Reads the operations in a GraphQL file, a folder of such files, or a manifest."""
    is_manifest = path.suffix.lower() == ".json" and not path.is_dir()
    operations = list(
        persisted_operations(read_manifest_file(path), path) if is_manifest else _from_files(path)
    )
    if not operations:
        raise BadInputError(
            f"{path} holds no operations; give a .graphql or .gql file, a folder of them, or a .json manifest"
        )
    return operations


def persisted_operations(
    queries: Mapping[str, str], source: Path | str
) -> Iterator[ClientOperation | Finding]:
    """Yields the operations in `queries`, which holds query texts by id.

    `source` is the manifest's file, or the name of the partner (API client) that the manifest belongs to.
    """
    file, prefix = (source, "") if isinstance(source, Path) else (None, f"partner {source}: ")
    for id, query in queries.items():
        try:
            documents = list(_operations_in(parse(query, no_location=True), {}))
        except GraphQLError as error:
            yield Finding(FindingKind.OPERATION, f"{prefix}{id}: {error.message}", file)
            continue
        if not documents:
            yield Finding(FindingKind.OPERATION, f"{prefix}{id}: The document has no operation.", file)
        for name, document in documents:
            yield ClientOperation(f"{prefix}{name} ({id})" if name else f"{prefix}{id}", document, file)


def _from_files(path: Path) -> Iterator[ClientOperation | Finding]:
    documents: dict[str, DocumentNode] = {}
    for label, file in _graphql_files(path):
        source = Source(read_text(file), str(file))
        try:
            # A file that is empty or holds only comments is skipped, because it would not parse.
            if Lexer(source).advance().kind is not TokenKind.EOF:
                documents[label] = parse(source)
        except GraphQLError as error:
            line = error.locations[0].line if error.locations else None
            yield Finding(FindingKind.OPERATION, f"{label}: {error.message}", file, line)
    shared_fragments = _index_fragments(*documents.values())
    for label, file_document in documents.items():
        for name, document in _operations_in(file_document, shared_fragments):
            yield ClientOperation(name or label, document)


def _graphql_files(path: Path) -> Iterator[tuple[str, Path]]:
    if not path.is_dir():
        yield path.name, path
        return

    def reraise(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(path, onerror=reraise):
        folders[:] = sorted(name for name in folders if name != "node_modules" and not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                file = Path(folder, name)
                yield file.relative_to(path).as_posix(), file


def _index_fragments(*documents: DocumentNode) -> _Fragments:
    """Indexes fragments by name. Conflicting definitions are all kept, so that validation reports them."""
    by_text: dict[str, dict[str, FragmentDefinitionNode]] = defaultdict(dict)
    for document in documents:
        for definition in document.definitions:
            if isinstance(definition, FragmentDefinitionNode):
                by_text[definition.name.value].setdefault(print_ast(definition), definition)
    return {name: list(variants.values()) for name, variants in by_text.items()}


def _operations_in(
    document: DocumentNode, shared_fragments: _Fragments
) -> Iterator[tuple[str | None, DocumentNode]]:
    local_fragments = _index_fragments(document)
    for operation in document.definitions:
        if isinstance(operation, OperationDefinitionNode):
            collector = _FragmentCollector(operation, local_fragments, shared_fragments)
            # The collector appends to this list during the loop, so nested fragments are visited too.
            for definition in collector.definitions:
                visit(definition, collector)
            name = operation.name.value if operation.name else None
            yield name, DocumentNode(definitions=tuple(collector.definitions))


class _FragmentCollector(Visitor):
    def __init__(
        self, operation: OperationDefinitionNode, local_fragments: _Fragments, shared_fragments: _Fragments
    ) -> None:
        super().__init__()
        self.definitions: list[OperationDefinitionNode | FragmentDefinitionNode] = [operation]
        self._local_fragments = local_fragments
        self._shared_fragments = shared_fragments
        self._seen: set[str] = set()

    def enter_fragment_spread(self, node: FragmentSpreadNode, *_: Any) -> None:
        name = node.name.value
        if name not in self._seen:
            self._seen.add(name)
            self.definitions += self._local_fragments.get(name) or self._shared_fragments.get(name, [])
