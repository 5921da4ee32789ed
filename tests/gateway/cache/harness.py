"""A test harness: a gateway with a cache over the library subgraphs, whose cache hints the test controls."""

import asyncio
import json
from types import SimpleNamespace
from urllib.parse import urlencode

from core import clock
from core.rates.limiter import RateLimits
from core.security.identity import Identity
from core.settings import Settings
from gateway.admission import Admission, AuthFunctions
from gateway.auth import InvalidTokenError
from gateway.cache.responses import GatewayCache
from gateway.engine import Engine
from gateway.observability.metrics import GatewayMetrics
from gateway.observability.traffic import TrafficCounter
from gateway.persisted import DocumentResolver
from gateway.persisted.documents import RegisteredOperations
from gateway.service import GatewayService
from gateway.subscriptions.plan import SubscriptionCatalog
from gateway.transports.app import GraphQLApp
from tests.gateway.library import SUPERGRAPH, Library

TITLE = 'query Title { book: work(id: "b1") { title } }'


class HintedSubgraph:
    """A subgraph that reads its data at once, but responds only when `gate` is set. Its tag is its name."""

    def __init__(self, subgraph):
        self.subgraph = subgraph
        self.hint = {"tags": [subgraph.name], "expiresAt": clock.now() + 10 * clock.MINUTE}
        self.gate = asyncio.Event()
        self.gate.set()
        self.failures = []
        self.callers = []
        self.subscribe = subgraph.subscribe

    async def fetch(self, query, variables, caller, *, mutation):
        response = await self.subgraph.fetch(query, variables, caller, mutation=mutation)
        self.callers.append(caller.identity and caller.identity.id)
        await self.gate.wait()
        if self.failures:
            raise self.failures.pop()
        return response | {"extensions": {"cache": self.hint}} if self.hint else response


class CachedGateway:
    """A token here is the caller's id followed by their scopes, separated by spaces."""

    def __init__(self, supergraph=SUPERGRAPH, capacity=2**22, **overrides):
        settings = Settings(**overrides).unlimited_unless_set()
        self.library = Library()
        self.book = self.library.records.root["book"](id="b1")
        self.subgraphs = {name: HintedSubgraph(subgraph) for name, subgraph in self.library.subgraphs.items()}
        self.catalog = self.subgraphs["catalog"]
        self.cache = GatewayCache(capacity, receives_changes=False)
        self.store = self.cache.store
        self.gateway_metrics, self.traffic = GatewayMetrics(), TrafficCounter({"work": "id"}, 100)
        self.expired_tokens, self.manifests = set(), {}
        self.registered = RegisteredOperations(self._revisions, self._operations_of)
        credentials = AuthFunctions(self._identify, lambda _: None)
        admission = Admission(RateLimits(settings), credentials, settings.forward_headers)
        self.load(supergraph)
        texts = DocumentResolver(settings, self.registered)
        self.service = GatewayService(
            lambda: self.engine,
            admission,
            texts,
            settings,
            SubscriptionCatalog(),
            self.traffic,
            self.cache,
            self.gateway_metrics,
        )
        self.app = GraphQLApp(self.service, max_age=1)

    def load(self, supergraph):
        self.engine = Engine(supergraph, self.cache.wrap(self.gateway_metrics.wrap(self.subgraphs)))

    def fetched(self):
        """Returns the names of the subgraphs that were called since the last call of this method."""
        names = [name for name, _ in self.library.calls]
        self.library.calls.clear()
        return names

    async def send(self, request, token=None, method="POST", **headers):
        headers = {"content_type": "application/json", **headers}
        headers |= {"authorization": f"Bearer {token}"} if token else {}
        in_url = {name: v if isinstance(v, str) else json.dumps(v) for name, v in request.items()}
        scope = {
            "type": "http",
            "method": method,
            "client": ("192.0.2.1", 1),
            "query_string": urlencode(in_url).encode(),
            "headers": [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()],
        }
        sent, received = [], asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": json.dumps(request).encode()})

        async def send(message):
            sent.append(message)

        await asyncio.wait_for(self.app(scope, received.get, send), 30)
        start, end = sent
        response = json.loads(end["body"] or "null")
        return SimpleNamespace(status=start["status"], headers=dict(start["headers"]), json=response)

    async def execute(self, query, token=None, **variables):
        return (await self.send({"query": query, "variables": variables}, token)).json

    async def title(self, token=None):
        return (await self.execute(TITLE, token))["data"]["book"]["title"]

    async def _identify(self, token):
        if token in self.expired_tokens:
            raise InvalidTokenError("The token has expired.")
        id, *scopes = token.split()
        return Identity(id, 2**60, frozenset(scopes))

    async def _revisions(self):
        return {partner: hash(str(manifest)) for partner, manifest in self.manifests.items()}

    async def _operations_of(self, partner):
        return self.manifests[partner]


async def start_until_blocked(request):
    """Starts a request, and returns its task once it is blocked or done. No socket or timer is involved."""
    task = asyncio.create_task(request)
    for _ in range(50):
        await asyncio.sleep(0)
    return task
