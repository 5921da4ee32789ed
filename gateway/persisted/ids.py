"""The ways in which a request names a persisted query."""

from core.graphql_http import GraphQLRequest
from gateway.errors import Code, RequestError


def bare_id(id: str) -> str:
    return id.removeprefix("sha256:")


def named_id(request: GraphQLRequest) -> str | None:
    """Returns the id of the persisted query that the request refers to, if any.

    The id may be in `documentId`, in `doc_id` or in Apollo's `persistedQuery` extension.
    """
    extension = request.extensions.get("persistedQuery") if request.extensions else None
    if extension is None and not request.document_id and not request.doc_id:
        return None
    candidates = (
        request.document_id,
        request.doc_id,
        None if extension is None else _hash_from_extension(extension),
    )
    first, *others = {bare_id(id) for id in candidates if id}
    if others:
        raise RequestError.of(Code.BAD_USER_INPUT, "The request names several persisted queries. Name one.")
    return first


def _hash_from_extension(extension: object) -> str:
    match extension:
        case {"sha256Hash": str(digest), **rest} if digest and rest.get("version", 1) == 1:
            return digest
    raise RequestError.of(
        Code.BAD_USER_INPUT, 'Send extensions.persistedQuery as {"version": 1, "sha256Hash": "HASH"}.'
    )
