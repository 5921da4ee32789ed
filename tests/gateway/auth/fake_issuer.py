"""A fake OpenID Connect issuer. Unlike a real provider, it lets a test change its keys and its responses."""

import time
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer
from joserfc import jws, jwt
from joserfc.jwk import ECKey

AUDIENCE = "https://weather.test/api"


def new_key(kid):
    return ECKey.generate_key("P-256", {"kid": kid})


class FakeIssuer:
    def __init__(self):
        self.keys = [new_key("first")]
        self.is_down = False
        self.key_fetches = 0
        self.id_token = None
        self.url = None

    def claims(self, **overrides):
        now = int(time.time())
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": "ann", "iat": now, "exp": now + 600, **overrides}
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key=None, header=None, **overrides):
        key = key or self.keys[0]
        header = {"alg": "ES256", "kid": key.kid, **(header or {})}
        registry = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
        return jwt.encode(header, self.claims(**overrides), key, registry=registry)

    async def handle(self, request):
        if self.is_down:
            raise web.HTTPServiceUnavailable
        if request.path == "/keys":
            self.key_fetches += 1
            published = [key.as_dict(private=False) for key in self.keys]
            return web.json_response({"keys": [{"kty": "future", "kid": "first"}, *published]})
        if request.path == "/token":
            return web.json_response({"id_token": self.id_token})
        paths = {"jwks_uri": "/keys", "authorization_endpoint": "/authorize", "token_endpoint": "/token"}
        return web.json_response(
            {"issuer": self.url} | {name: self.url + path for name, path in paths.items()}
        )


@asynccontextmanager
async def serve_fake_issuer():
    issuer, app = FakeIssuer(), web.Application()
    app.router.add_route("*", "/{path:.*}", issuer.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        issuer.url = f"http://127.0.0.1:{server.port}"
        yield issuer
