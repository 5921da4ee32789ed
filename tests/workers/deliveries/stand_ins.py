"""Local stand-ins for the channels' services, which refuse a request that their documentation rules out."""

import asyncio
import json
import logging
import re
from collections import defaultdict
from contextlib import asynccontextmanager
from email import message_from_bytes, policy
from typing import NamedTuple
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from aiosmtpd.smtp import SMTP

from tests.workers.deliveries.test_client import FakeResolver
from workers.deliveries import client

SECRET = "s3cr3tT0ken"
TELEGRAM_URL = f"tgram://123456:{SECRET}/-100777"
SLACK_URL = f"slack://T0001/B0002/{SECRET}"
DISCORD_URL = f"discord://987654321/{SECRET}"
PUSHOVER_URL = f"pover://u{SECRET}@a{SECRET}"


class Received(NamedTuple):
    method: str
    path: str
    headers: dict
    payload: dict


def utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


def telegram_text(payload):
    """Returns what Telegram would show, and the tags that it would apply."""
    root = ElementTree.fromstring(f"<text>{payload['text']}</text>")
    return "".join(root.itertext()), [element.tag for element in root.iter()][1:]


def _ntfy(request):
    payload = request.payload
    assert (request.method, request.path) == ("POST", "/")
    assert payload.keys() <= {"topic", "message", "title", "click"}
    assert re.fullmatch(r"[-_A-Za-z0-9]{1,64}", payload["topic"])
    assert len(payload["message"].encode()) <= 4096
    assert request.headers.get("X-Priority", "default") in ("min", "low", "default", "high", "max")
    assert "X-Markdown" not in request.headers
    return web.json_response({"id": "a", "event": "message", "topic": payload["topic"]})


def _telegram(request):
    assert re.fullmatch(r"/telegram/bot[0-9]+:[\w-]+/sendMessage", request.path)
    assert (request.headers["Content-Type"], request.payload["parse_mode"]) == ("application/json", "HTML")
    assert re.fullmatch(r"-?[0-9]+|@\w+", str(request.payload["chat_id"]))
    assert 0 < utf16_length(telegram_text(request.payload)[0]) <= 4096
    return web.json_response({"ok": True, "result": {"message_id": 1}})


def _slack(request):
    for block in request.payload["blocks"]:
        assert 0 < len(block["text"]["text"]) <= {"header": 150, "section": 3000}[block["type"]]
    if request.path == "/slack/api/chat.postMessage":
        return web.json_response({"ok": request.payload["channel"] == "#weather"})
    return web.Response(text="ok")


def _discord(request):
    assert 0 < utf16_length(request.payload["content"]) <= 2000
    return web.json_response({"id": "1"})


def _pushover(request):
    payload = request.payload
    assert payload.keys() >= {"token", "user", "message"}
    assert (len(payload["message"]) <= 1024, len(payload["title"]) <= 250) == (True, True)
    assert payload["priority"] in ("-2", "-1", "0", "1")
    return web.json_response({"status": 1})


def _matrix(request):
    action = request.path.removeprefix("/_matrix/client/v3/").partition("/")[0]
    if action == "login":
        assert request.payload["password"] == SECRET
    else:
        assert request.headers["Authorization"] == f"Bearer {SECRET}"
    method, answer = {
        "login": ("POST", {"access_token": SECRET, "user_id": "@bot:home.test", "device_id": "D"}),
        "account": ("GET", {"user_id": "@bot:home.test"}),
        "join": ("POST", {"room_id": "!room:home.test"}),
        "rooms": ("PUT", {"event_id": "$1"}),
    }[action]
    assert request.method == method
    return web.json_response(answer)


_HANDLERS = {
    "ntfy": _ntfy,
    "telegram": _telegram,
    "slack": _slack,
    "discord": _discord,
    "pushover": _pushover,
    "_matrix": _matrix,
}


class Services:
    """Records requests by service. `script` has functions that answer the next requests in its place."""

    def __init__(self):
        self.requests = defaultdict(list)
        self.script = []
        self.refused = []
        self.server = RawTestServer(self._handle, host="127.0.0.1")

    @property
    def host(self):
        return f"127.0.0.1:{self.server.port}"

    @property
    def ntfy_url(self):
        return f"ntfy://{self.host}/{SECRET}"

    def fail(self, status, count=1, **options):
        async def respond(_):
            return web.Response(status=status, **options)

        self.script += [respond] * count

    async def _handle(self, raw):
        text = await raw.text()
        is_form = raw.content_type == "application/x-www-form-urlencoded"
        payload = dict(parse_qsl(text)) if is_form else json.loads(text or "{}")
        request = Received(raw.method, raw.raw_path, raw.headers, payload)
        service = raw.path.split("/")[1] or "ntfy"
        self.requests[service].append(request)
        if self.script and (response := await self.script.pop(0)(raw)) is not None:
            return response
        try:
            return _HANDLERS[service](request)
        except Exception as error:
            self.refused.append((request, error))
            return web.Response(status=400)


@asynccontextmanager
async def running_services(monkeypatch):
    """Points the services with a fixed host at the stand-in, and resolves every name to the loopback."""
    monkeypatch.setattr(client, "_Resolver", lambda: FakeResolver("127.0.0.1"))
    # The stand-in's own access log would put the secrets into the log that the tests search.
    monkeypatch.setattr(logging.getLogger("aiohttp.access"), "disabled", True)
    services = Services()
    async with services.server:
        for attribute, path in {
            "telegram.NotifyTelegram.notify_url": "telegram/bot",
            "slack.NotifySlack.webhook_url": "slack/services",
            "slack.NotifySlack.api_url": "slack/api/{}",
            "discord.NotifyDiscord.notify_url": "discord/api/webhooks",
            "pushover.NotifyPushover.notify_url": "pushover/1/messages.json",
        }.items():
            monkeypatch.setattr(f"apprise.plugins.{attribute}", f"http://{services.host}/{path}")
        yield services
    assert not services.refused


class Mailbox:
    """An aiosmtpd handler. It answers RCPT and DATA with their scripted replies in turn, and then accepts."""

    def __init__(self):
        self.port = None
        self.envelopes = []
        self.peers = set()
        self.rcpt_replies = []
        self.data_replies = []
        self.accepting = asyncio.Event()
        self.accepting.set()

    @property
    def mails(self):
        return [message_from_bytes(envelope.content, policy=policy.default) for envelope in self.envelopes]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.rcpt_replies:
            return self.rcpt_replies.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.peers.add(session.peer)
        self.envelopes.append(envelope)
        await self.accepting.wait()
        return self.data_replies.pop(0) if self.data_replies else "250 OK"


@asynccontextmanager
async def mail_server(ssl=None, **options):
    mailbox = Mailbox()
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(mailbox, hostname="mail.test", **options), "127.0.0.1", 0, ssl=ssl
    )
    mailbox.port = server.sockets[0].getsockname()[1]
    try:
        yield mailbox
    finally:
        server.close()


def link_in(mail, action):
    return re.search(rf"\S+/v1/email/{action}\?\S+", mail.get_content())[0]
