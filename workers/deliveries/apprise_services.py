"""Prepares a message for each of the Apprise services, so that it is one request and its text stays text."""

import json
import re
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from html import escape
from typing import Any, NamedTuple
from urllib.parse import quote

from apprise import AppriseAsset, NotifyBase
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.matrix import NotifyMatrix
from apprise.plugins.ntfy import NotifyNtfy
from apprise.plugins.pushover import NotifyPushover
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from cachetools import LRUCache

from core.channels import urls
from workers.deliveries.apprise_transport import Exchange, route_requests
from workers.deliveries.client import Client, PostResult
from workers.deliveries.wording import Message, Urgency, fit

# Pushover takes 1,024 characters. The other services take more, but a notification should be short.
MAX_BODY = 1000
# ntfy turns a longer message into an attachment. Measuring it as ASCII JSON never counts too few bytes.
MAX_NTFY_BYTES = 4096
MAX_SLACK_HEADER = 150
MAX_SLACK_SECTION = 3000
MAX_DISCORD_CONTENT = 2000
MAX_MATRIX_SESSIONS = 2000
DISCORD_SUPPRESS_EMBEDS = 4

_ASSET = AppriseAsset(app_id="Barograph", app_desc="Barograph", app_url="")
# Markdown's inline markers, mentions, the colon that starts an emoji code, and a line's block markers.
_DISCORD_MARKUP = re.compile(
    r"([\\*_~`|<>\[\]@#]|:(?=[\w+-]+:))|^[ \t]*(?:[0-9]+(?=\. )|(?=-))", re.MULTILINE
)
_NTFY_PRIORITIES = dict(zip(Urgency, ("low", "default", "high", "max"), strict=True))
# Pushover's highest priority is not used, because it repeats the alarm until it is acknowledged.
_PUSHOVER_PRIORITIES = dict(zip(Urgency, ("-1", "0", "1", "1"), strict=True))

Options = dict[str, object]
_escape_html = partial(escape, quote=False)


class _Call(NamedTuple):
    plugin: NotifyBase
    body: str
    title: str = ""
    fields: dict[str, Any] | None = None
    """Replaces fields of the JSON that Apprise sends, where it has no option for them."""
    query: dict[str, str] | None = None
    min_retry_seconds: int = 0
    gone_statuses: tuple[int, ...] = (410,)
    """The statuses with which the service says that the channel will never work."""


class _Matrix(NotifyMatrix):  # type: ignore[no-untyped-call]
    def __del__(self) -> None:
        """Apprise would log out here, with a request in the middle of garbage collection."""


class AppriseSender:
    def __init__(self) -> None:
        route_requests(NotifyNtfy, NotifyTelegram, NotifySlack, NotifyDiscord, NotifyPushover, NotifyMatrix)
        # A Matrix plugin remembers its login, its server's address and its room, which saves four requests.
        self._matrix_sessions = LRUCache[str, NotifyMatrix](MAX_MATRIX_SESSIONS)

    async def send(
        self, client: Client, id: str, channel: urls.Channel, message: Message, message_id: str
    ) -> PostResult:
        """Sends the message to the channel whose id is `id`. `message_id` is the same in every attempt."""
        message = message._replace(body=fit(message.body, MAX_BODY))
        if channel.service == urls.MATRIX:
            call = self._matrix(id, channel.options, message, message_id)
        else:
            call = _CALLS[channel.service](channel.options, message)
        send = partial(call.plugin.send, body=call.body, title=call.title)
        result = await Exchange(client, call.fields, call.query).run(send)
        # After a failure, the login or the server's address may be outdated. Servers limit logins strictly,
        # so one that only asks to wait keeps its session.
        if not result.is_success and result.status != 429:
            self._matrix_sessions.pop(id, None)
        return result._replace(
            retry_after=max(result.retry_after, call.min_retry_seconds),
            is_permanent=result.status in call.gone_statuses,
        )

    def _matrix(self, id: str, options: Options, message: Message, message_id: str) -> _Call:
        if (plugin := self._matrix_sessions.get(id)) is None:
            plugin = self._matrix_sessions[id] = _plugin(_Matrix, options, e2ee=False)
            # A transaction id is unique within a device, so every login must name the same one.
            plugin.device_id = f"BAROGRAPH_{id}"
            if "user" not in options:
                plugin.access_token = plugin.password
        plugin.transaction_id = int.from_bytes(sha256(message_id.encode()).digest()[:12])
        # With an empty `m.mentions`, neither "@room" nor a name in the text notifies anyone.
        return _Call(plugin, _joined(message.title, message.body, message.link), fields={"m.mentions": {}})


def _plugin(plugin_class: type[NotifyBase], options: Options, **defaults: object) -> Any:
    # Apprise percent-decodes these two.
    credentials = {name: quote(str(options[name])) for name in ("user", "password") if options.get(name)}
    return plugin_class(asset=_ASSET, include_image=False, **(defaults | options | credentials))


def _joined(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))


def _ntfy(options: Options, message: Message) -> _Call:
    plugin = _plugin(NotifyNtfy, options, priority=_NTFY_PRIORITIES[message.urgency])
    # Apprise's own `click` option would percent-encode the link a second time.
    fields = {"click": message.link} if message.link else None
    return _Call(plugin, fit(message.body, MAX_NTFY_BYTES, json.dumps), message.title, fields)


def _telegram(options: Options, message: Message) -> _Call:
    plugin = _plugin(NotifyTelegram, options, silent=message.urgency == Urgency.LOW)
    # Apprise sends this as HTML.
    text = _escape_html(_joined(message.body, message.link))
    return _Call(plugin, f"<b>{_escape_html(message.title)}</b>\n{text}")


def _slack(options: Options, message: Message) -> _Call:
    def plain_text(text: str, limit: int) -> dict[str, object]:
        return {"type": "plain_text", "text": _escape_html(fit(text, limit, _escape_html)), "emoji": False}

    # Apprise's attachment would show emoji codes as emoji, and has no text for the notification.
    blocks = [
        {"type": "header", "text": plain_text(message.title, MAX_SLACK_HEADER)},
        {"type": "section", "text": plain_text(message.body, MAX_SLACK_SECTION)},
    ]
    if message.link:
        link = f"<{_escape_html(message.link)}|Open in Barograph>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    fields = {"text": _escape_html(message.title), "blocks": blocks, "attachments": [], "unfurl_links": False}
    return _Call(_plugin(NotifySlack, options), message.body, fields=fields, gone_statuses=(404, 410))


def _discord(options: Options, message: Message) -> _Call:
    title = f"**{_escape_discord(message.title)}**"
    room = MAX_DISCORD_CONTENT - 2 * len(title) - len(message.link or "") - 2
    content = _joined(title, _escape_discord(fit(message.body, room, _escape_discord)), message.link)
    plugin = _plugin(NotifyDiscord, options, avatar=False, flags=DISCORD_SUPPRESS_EMBEDS)
    fields: dict[str, Any] = {"allowed_mentions": {"parse": []}}
    # Without `wait`, Discord reports success even for a message that it did not save.
    return _Call(plugin, content, fields=fields, query={"wait": "true"}, gone_statuses=(404, 410))


def _escape_discord(text: str) -> str:
    # A match of one marker gets a backslash before it. A match of a line's start gets one after it.
    return _DISCORD_MARKUP.sub(lambda match: rf"\{match[0]}" if match[1] else f"{match[0]}\\", text)


def _pushover(options: Options, message: Message) -> _Call:
    priority = _PUSHOVER_PRIORITIES[message.urgency]
    plugin = _plugin(NotifyPushover, options, priority=priority, supplemental_url=message.link)
    if not options["sound"]:
        plugin.sound = None  # Apprise would replace the sound that the user has chosen in the app.
    # Pushover asks senders never to repeat a request that got a 400, and to wait 5 seconds before a retry.
    return _Call(plugin, message.body, message.title, min_retry_seconds=5, gone_statuses=(400, 410))


_CALLS: dict[str, Callable[[Options, Message], _Call]] = {
    urls.NTFY: _ntfy,
    urls.TELEGRAM: _telegram,
    urls.SLACK: _slack,
    urls.DISCORD: _discord,
    urls.PUSHOVER: _pushover,
}
