"""Tests the requests that each service gets, and that they obey the destination check and the limits."""

import asyncio
import logging
import re
from base64 import b64encode
from contextlib import asynccontextmanager
from html import unescape

import pytest
from aiohttp import web

from core.channels.urls import parse_channel
from core.security.destinations import parse_networks
from tests.support.fixtures import eventually
from tests.workers.deliveries.stand_ins import (
    DISCORD_URL,
    PUSHOVER_URL,
    SECRET,
    SLACK_URL,
    TELEGRAM_URL,
    telegram_text,
)
from tests.workers.deliveries.test_client import FakeResolver
from workers.deliveries.apprise_services import AppriseSender
from workers.deliveries.client import Client
from workers.deliveries.wording import Message, Urgency

TITLE = "<b>Frost</b> & *ice* – Zürich 🍎"
BODY = "<!channel> @everyone @room :fire: [a](http://b.test) `c` _d_ &amp;\n# e\n- f\n1. 暴風 at 14:00"
LINK = "https://weather.test/#/place/geo:1.5,2.5"
MESSAGE = Message(TITLE, BODY, LINK, Urgency.HIGHEST)


@asynccontextmanager
async def sending(allowed=("127.0.0.1",), seconds=30, resolver=None):
    client, sender = Client(parse_networks(allowed), seconds, resolver), AppriseSender()
    try:
        yield lambda url, message=MESSAGE, id="msg_1": sender.send(
            client, url, parse_channel(url), message, id
        )
    finally:
        await client.close()


@pytest.fixture
async def send(services):
    async with sending() as function:
        yield function


def matrix_url(services, credentials=SECRET):
    return f"matrix://{credentials}@{services.host}/#weather"


def all_urls(services):
    return [services.ntfy_url, TELEGRAM_URL, SLACK_URL, DISCORD_URL, PUSHOVER_URL, matrix_url(services)]


async def test_ntfy_gets_plain_text_with_a_priority_a_link_and_credentials(services, send):
    for credentials, query in (("", ""), ("tk_abc@", "?priority=low"), ("ann:p%40ss%2541€@", "")):
        assert (await send(f"ntfy://{credentials}{services.host}/orchard{query}")).is_success
    plain, with_token, with_password = services.requests["ntfy"]
    assert plain.payload == {"topic": "orchard", "title": TITLE, "message": BODY, "click": LINK}
    assert (plain.headers["X-Priority"], "Authorization" in plain.headers) == ("max", False)
    assert (with_token.headers["X-Priority"], with_token.headers["Authorization"]) == ("low", "Bearer tk_abc")
    assert with_password.headers["Authorization"] == f"Basic {b64encode('ann:p@ss%41€'.encode()).decode()}"


async def test_telegram_shows_the_text_unchanged_with_only_the_title_in_bold(services, send):
    await send(TELEGRAM_URL)
    await send(f"{TELEGRAM_URL}:7", MESSAGE._replace(urgency=Urgency.LOW))
    loud, quiet = (request.payload for request in services.requests["telegram"])
    assert services.requests["telegram"][0].path == f"/telegram/bot123456:{SECRET}/sendMessage"
    assert telegram_text(loud) == (f"{TITLE}\n{BODY}\n{LINK}", ["b"])
    assert (loud["chat_id"], loud["disable_notification"]) == (-100777, False)
    assert (quiet["message_thread_id"], quiet["disable_notification"]) == (7, True)


async def test_slack_gets_plain_text_blocks_that_mention_nobody(services, send):
    urls = (SLACK_URL, "slack://xoxb-1-abc/#weather", "slack://xoxb-1-abc/#absent")
    assert [(await send(url)).is_success for url in urls] == [True, True, False]
    webhook, bot, _ = services.requests["slack"]
    assert (webhook.path, bot.headers["Authorization"]) == (
        f"/slack/services/T0001/B0002/{SECRET}",
        "Bearer xoxb-1-abc",
    )
    *texts, link = (block["text"] for block in webhook.payload["blocks"])
    assert [(text["type"], text["emoji"], unescape(text["text"])) for text in texts] == [
        ("plain_text", False, TITLE),
        ("plain_text", False, BODY),
    ]
    assert link["text"] == f"<{LINK}|Open in Barograph>"
    assert (str(webhook.payload).count("<"), webhook.payload["mrkdwn"]) == (1, False)


async def test_discord_gets_escaped_markdown_that_mentions_nobody(services, send):
    await send(f"{DISCORD_URL}?thread=5")
    (request,) = services.requests["discord"]
    assert request.path == f"/discord/api/webhooks/987654321/{SECRET}?thread_id=5&wait=true"
    assert request.payload["allowed_mentions"] == {"parse": []}
    content = request.payload["content"]
    assert re.sub(r"\\(.)", r"\1", content) == f"**{TITLE}**\n{BODY}\n{LINK}"
    unescaped = re.sub(r"\\.", "", content.removesuffix(LINK)).replace("**", "", 2)
    assert not re.search(r"[<@*_`#\[]|:fire:|^-|^1\.", unescaped, re.MULTILINE)


async def test_a_senders_name_tags_and_silence_reach_their_services(services, send):
    named = (url.replace("://", "://Wetter%20%2541ü@") for url in (SLACK_URL, DISCORD_URL))
    for url in (*named, f"{services.ntfy_url}?tags=snowflake", f"{TELEGRAM_URL}?silent=yes"):
        assert (await send(url)).is_success
    (slack,), (discord,), (ntfy,), (telegram,) = services.requests.values()
    assert slack.payload["username"] == discord.payload["username"] == "Wetter %41ü"
    assert (ntfy.headers["X-Tags"], telegram.payload["disable_notification"]) == ("snowflake", True)


async def test_pushover_gets_a_form_without_html(services, send):
    await send(f"{PUSHOVER_URL}/phone/tablet")
    assert [request.payload for request in services.requests["pushover"]] == [
        {
            "token": f"a{SECRET}",
            "user": f"u{SECRET}",
            "device": "phone,tablet",
            "title": TITLE,
            "message": BODY,
            "url": LINK,
            "priority": "1",
        }
    ]


@pytest.mark.parametrize(("credentials", "first_path"), [(SECRET, "whoami"), (f"bot:{SECRET}", "login")])
async def test_matrix_gets_plain_text_and_a_retry_repeats_its_transaction_id(
    services, send, credentials, first_path
):
    url, requests = matrix_url(services, credentials), services.requests["_matrix"]
    assert (await send(url, id="first")).is_success
    assert [request.path.rpartition("/")[2] for request in requests[:2]] == [
        first_path,
        "%23weather:home.test",
    ]
    assert requests[2].payload == {"msgtype": "m.text", "body": f"{TITLE}\n{BODY}\n{LINK}", "m.mentions": {}}
    services.fail(502)
    assert [(await send(url, id="second")).status for _ in range(2)] == [502, 200]
    first, failed, retried = (request.path for request in requests if request.method == "PUT")
    assert first != failed == retried
    assert requests[3].path == failed, "a remembered session needs only one request"
    assert len({request.payload["device_id"] for request in requests if "login" in request.path}) <= 1


async def test_matrix_neither_registers_a_user_nor_creates_a_room(services, send):
    services.fail(403)
    assert (await send(matrix_url(services, "bot:wrong"))).status == 403
    services.script.append(lambda _: asyncio.sleep(0))
    services.fail(404, text='{"errcode": "M_NOT_FOUND"}')
    assert (await send(matrix_url(services))).status == 404
    assert [request.path.split("/")[4] for request in services.requests["_matrix"]] == [
        "login",
        "account",
        "join",
    ]


@pytest.mark.parametrize("character", ["a", "🍎", "&", "*"])
async def test_the_longest_message_is_one_request_within_each_services_limits(services, send, character):
    message = Message(character * (80 if character == "🍎" else 160), character * 20_000, LINK)
    for url in all_urls(services):
        assert (await send(url, message)).is_success
    assert [len(requests) for requests in services.requests.values()] == [1, 1, 1, 1, 1, 3]
    assert services.requests["ntfy"][0].payload["message"].endswith(f"{character}…")


async def test_no_service_is_reached_at_a_private_address_even_through_dns(services):
    named = [url.replace("127.0.0.1", "home.test") for url in (services.ntfy_url, matrix_url(services))]
    async with sending(allowed=()) as send:
        results = [await send(url) for url in (*all_urls(services), *named)]
    assert all("is not public" in result.summary for result in results)
    assert not any("127.0.0.1" in result.summary for result in results)
    assert not services.requests


async def test_redirects_and_proxy_variables_are_ignored(services, send, receiver, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, receiver.url("/"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    services.fail(307, count=6, headers={"Location": receiver.url("/internal")})
    for url in all_urls(services):
        assert (await send(url)).summary == "it responded with status 307; redirects are not followed"
    assert not receiver.requests


@pytest.mark.parametrize("discovered", ["127.0.0.2", None])
async def test_the_server_that_matrix_discovers_is_checked_too(services, discovered):
    """The stand-in has no certificate, so this client reaches https URLs without TLS."""

    class PlainClient(Client):
        async def request(self, method, url, *arguments):
            return await super().request(method, url.with_scheme("http"), *arguments)

    if discovered:
        services.fail(
            200, text=f'{{"m.homeserver": {{"base_url": "https://{discovered}:{services.server.port}"}}}}'
        )
    else:
        services.fail(301)
    client = PlainClient(parse_networks(["127.0.0.1"]), 30, FakeResolver("127.0.0.1"))
    channel = parse_channel(f"matrixs://{SECRET}@home.test:{services.server.port}/#weather")
    result = await AppriseSender().send(client, "id", channel, MESSAGE, "msg_1")
    await client.close()
    assert "Authorization" not in services.requests[".well-known"][0].headers
    if discovered:
        assert (result.status, "127.0.0.2 is not public" in result.detail) == (None, True)
    else:
        assert result.is_success


async def test_a_rate_limit_ends_the_attempt_and_gives_its_delay(services, send):
    services.fail(429, text='{"ok": false, "parameters": {"retry_after": 41}}')
    services.fail(429, text='{"retry_after": 0.3}', headers={"Retry-After": "42"})
    services.fail(429, text='{"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 42500}')
    results = [await send(url) for url in (TELEGRAM_URL, DISCORD_URL, matrix_url(services))]
    assert [(result.status, result.retry_after) for result in results] == [(429, 41), (429, 42), (429, 43)]
    assert sum(map(len, services.requests.values())) == 3


async def test_a_404_is_permanent_only_where_it_means_a_deleted_webhook(services, send):
    services.fail(404, count=6)
    permanent = [url for url in all_urls(services) if (await send(url)).is_permanent]
    assert permanent == [SLACK_URL, DISCORD_URL]


async def test_one_timeout_covers_all_the_requests_of_an_attempt(services):
    services.script += [lambda _: asyncio.sleep(0.15)] * 3
    async with sending(seconds=0.25) as send:
        assert (await send(matrix_url(services))).summary == "it did not answer within 0.25 s"


async def test_an_endless_response_is_cut_off(services, send):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"x" * 65536)
            await asyncio.sleep(0)

    services.script.append(endless)
    assert (await send(services.ntfy_url)).is_success


async def test_silent_channels_do_not_delay_a_healthy_one(services, send):
    unblock = asyncio.Event()

    async def hang(_):
        await unblock.wait()

    services.script += [hang] * 100
    silent = [asyncio.create_task(send(f"{services.ntfy_url}{number}")) for number in range(100)]
    await eventually(lambda: not services.script)
    assert (await send(TELEGRAM_URL)).is_success
    assert not any(task.done() for task in silent)
    unblock.set()
    assert all(result.is_success for result in await asyncio.gather(*silent))
    assert len({request.payload["topic"] for request in services.requests["ntfy"]}) == 100


@pytest.mark.parametrize("answer", [(401, f'{{"error": "{SECRET}"}}'), (200, f'["{SECRET}"]'), (200, "")])
async def test_no_secret_reaches_the_log_or_the_result_even_if_the_service_quotes_it(
    services, send, caplog, answer
):
    caplog.set_level(logging.DEBUG)
    services.fail(answer[0], count=20, text=answer[1])
    results = [await send(url) for url in all_urls(services)]
    assert not results[-1].is_success
    assert SECRET not in f"{results} {caplog.text}"
