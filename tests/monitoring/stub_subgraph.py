"""A stub of a third-party subgraph in the example library graph, whose `works` are books. It records the
headers of each request.
"""

import msgspec

from core import clock
from core.http.asgi import read_body, respond

WORKS = "query Works { works { id } }"


class Stub:
    def __init__(self):
        self.calls = []
        self.response = {
            "data": {"works": []},
            "extensions": {"cache": {"expiresAt": clock.now() + clock.HOUR}},
        }

    async def __call__(self, scope, receive, send):
        await read_body(scope, receive, 10_000)
        self.calls.append({name.decode(): value.decode() for name, value in scope["headers"]})
        await respond(send, 200, msgspec.json.encode(self.response))
