"""Decides which text a request runs. Every transport asks here, so a partner has no other way in."""

from core.graphql_http import GraphQLRequest
from core.identity import Identity
from core.settings import Settings
from gateway.errors import Code, RequestError
from gateway.persisted.automatic import AutomaticQueries
from gateway.persisted.ids import named_id
from gateway.persisted.registered import RegisteredOperations


class Documents:
    """Resolves a request to its query text.

    Every transport uses this, so a partner cannot bypass its manifest.
    """

    def __init__(self, settings: Settings, registered: RegisteredOperations | None = None) -> None:
        self._automatic = AutomaticQueries(settings.persisted_cache_bytes, settings.max_query_length)
        self._registered = registered

    async def text_of(self, request: GraphQLRequest, identity: Identity | None) -> str:
        id, text = named_id(request), request.query
        if identity and identity.is_partner:
            return await self._registered_text(identity.key, id, text)
        if id is None:
            if text is None:
                raise RequestError.of(Code.BAD_USER_INPUT, "Send a query, or name a persisted one.")
            return text
        if not text:
            return self._automatic.recall(id)
        self._automatic.remember(id, text)
        return text

    async def _registered_text(self, partner: str, id: str | None, text: str | None) -> str:
        if self._registered and (registered_text := await self._registered.find(partner, id, text)):
            return registered_text
        raise RequestError.of(
            Code.PERSISTED_QUERY_REQUIRED,
            "A partner runs only the operations in its own manifest. "
            "Name one by its id, or have this one registered.",
        )
