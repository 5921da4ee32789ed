"""Tests channels through the alert subgraph, the e-mail links' pages and the deliveries worker."""

import asyncio
from contextlib import AsyncExitStack

import aiohttp
import pytest
from sqlalchemy import select

from barograph.rest.email_links import add_email_links
from barograph.serving.process import Process
from core import clock
from core.clock import DAY, HOUR
from core.http.graphql import Caller
from core.rates.limiter import RateLimits
from core.security.identity import OPERATOR_SCOPE, Identity
from core.weather.alerts import AlertKind, Severity
from stores.alerts import subscriptions
from stores.deliveries import endpoints, queue, quotas
from stores.users import accounts
from subgraphs.alert import channels
from subgraphs.alert.loaders import loaders
from subgraphs.alert.schema import schema
from subgraphs.hosting.local import LocalSubgraph
from tests.support.asgi_server import serving
from tests.support.fixtures import embedded_only, eventually, running
from tests.workers.deliveries import browser
from tests.workers.deliveries.stand_ins import DISCORD_URL, SECRET, TELEGRAM_URL, link_in
from tests.workers.deliveries.test_deliverer import DELIVERY_SETTINGS, drained, raise_alerts
from workers import deliveries
from workers.deliveries import mail

PUBLIC_URL = "https://weather.test"
CHANNEL = "id label service failing confirmed disabled lastError"
ADD = f"mutation ($url: String!) {{ addChannel(url: $url) {{ {CHANNEL} }} }}"
TEST = "mutation ($id: ID!) { testChannel(id: $id) }"
REMOVE = "mutation ($id: ID!) { removeChannel(id: $id) }"
ENTITY = """query ($id: ID!) {
    _entities(representations: [{__typename: "User", id: $id}]) { ... on User { FIELDS } }
}"""
ANN, BOB = Identity("user:ann", 0), Identity("user:bob", 0)
OPERATOR = Identity("user:root", 0, scopes=frozenset({OPERATOR_SCOPE}))


class Api:
    def __init__(self, connections, session):
        self._subgraph = LocalSubgraph(schema, loaders(connections))
        self._session = session

    async def execute(self, query, identity=ANN, **variables):
        caller = Caller(identity=identity)
        return await self._subgraph.fetch(query, variables, caller, mutation=query.startswith("mutation"))

    async def value(self, query, identity=ANN, **variables):
        response = await self.execute(query, identity, **variables)
        assert "errors" not in response, response
        return next(iter(response["data"].values()))

    async def error(self, query, identity=ANN, **variables):
        (error,) = (await self.execute(query, identity, **variables))["errors"]
        return f"{error['extensions']['code']}: {error['message']}"

    async def me(self, fields):
        return (await self.value(ENTITY.replace("FIELDS", fields), id=ANN.id))[0]

    async def channel(self):
        (channel,) = (await self.me(f"channels {{ {CHANNEL} }}"))["channels"]
        return channel

    async def open(self, method, link, **options):
        async with self._session.request(method, link.removeprefix(PUBLIC_URL), **options) as response:
            return response.status, await response.text()


@pytest.fixture
async def api(connections, mailbox, services, monkeypatch):
    monkeypatch.setattr(channels, "MAX_TEST_WAIT", 60_000)
    mail_settings = {"smtp_url": f"smtp://127.0.0.1:{mailbox.port}", "public_url": PUBLIC_URL}
    changes = DELIVERY_SETTINGS | mail_settings | {"subgraph_timeout": 80, "push_contact": None}
    connections.settings = connections.settings.model_copy(update=changes)
    await connections.database.write(subscriptions.subscribe, "ann", "reef", Severity.MINOR, list(AlertKind))
    async with AsyncExitStack() as stack:
        process = Process(stack)
        add_email_links(process, connections, RateLimits(connections.settings))
        url = await stack.enter_async_context(serving(process, path=""))
        yield Api(connections, await stack.enter_async_context(aiohttp.ClientSession(url)))


@pytest.fixture
async def worker(connections, api):
    async with running(connections, deliveries):
        yield


@pytest.fixture
def skip_ahead(monkeypatch):
    def skip(duration):
        monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + duration)

    return skip


async def confirmed_address(api, mailbox):
    channel = await api.value(ADD, url="mailto:ann@example.org")
    (confirmation,) = await eventually(lambda: mailbox.mails)
    await api.open("POST", link_in(confirmation, "confirm"))
    return channel["id"]


async def test_an_address_gets_alerts_only_between_confirming_and_unsubscribing(
    connections, api, worker, mailbox
):
    async def count_mails_after_an_alert():
        await raise_alerts(connections)
        await drained(connections)
        return len(mailbox.mails)

    added = await api.value(ADD, url="mailto:o'ann@Example.org")
    assert (added["label"], added["service"], added["confirmed"]) == ("o'ann@example.org", "E-mail", False)
    assert "not confirmed" in await api.error(TEST, id=added["id"])
    confirm = link_in((await eventually(lambda: mailbox.mails))[0], "confirm")
    status, page = await api.open("GET", confirm)
    assert (status, "<button>Confirm" in page, "o&#x27;ann@" in page) == (200, True, True)
    for forged in (confirm[:-1] + "01"[confirm[-1] == "0"], confirm.replace("confirm", "unsubscribe")):
        assert (await api.open("POST", forged))[0] == 404
    assert await count_mails_after_an_alert() == 1

    assert (await api.open("POST", confirm))[0] == 200
    mailbox.data_replies.append("451 try again")
    assert await count_mails_after_an_alert() == 3
    _, refused, accepted = mailbox.mails
    assert (refused["Message-ID"], accepted["Subject"]) == (accepted["Message-ID"], "High wind")

    unsubscribe = accepted["List-Unsubscribe"].strip("<>")
    assert (await api.open("GET", unsubscribe))[0] == 200
    assert await api.value(TEST, id=added["id"])
    assert (await api.open("POST", unsubscribe, data={"List-Unsubscribe": "One-Click"}))[0] == 200
    assert await count_mails_after_an_alert() == 4
    channel = await api.channel()
    assert (channel["confirmed"], "unsubscribed" in channel["lastError"]) == (False, True)


@embedded_only
async def test_a_confirmation_link_expires_and_adding_again_sends_another(api, worker, mailbox, skip_ahead):
    added = await api.value(ADD, url="mailto:ann@example.org")
    old = link_in((await eventually(lambda: mailbox.mails))[0], "confirm")
    skip_ahead(48 * HOUR)
    assert (await api.open("POST", old))[0] == 410
    expiry = old.split("-")[1]
    assert (await api.open("POST", old.replace(expiry, "0")))[0] == 404
    assert await api.value(ADD, url="mailto:ANN@example.org") == added
    await api.open("POST", link_in((await eventually(lambda: mailbox.mails[1:]))[0], "confirm"))
    assert (await api.channel())["confirmed"]


async def test_a_stranger_cannot_be_flooded_with_confirmations(connections, api, skip_ahead):
    variants = ["eve", "Eve+1", "e.ve", "eve+2", "eve+3"]
    users = [Identity(f"user:{number}", 0) for number in range(5)]
    adding = (
        api.execute(ADD, user, url=f"mailto:{name}@example.org")
        for user, name in zip(users, variants, strict=True)
    )
    assert sum("errors" not in response for response in await asyncio.gather(*adding)) == 3
    assert "3 confirmation e-mails a day to an address" in await api.error(ADD, url="mailto:eve@example.org")

    for number in range(10):
        await api.value(REMOVE, id=(await api.value(ADD, url=f"mailto:{number}@example.org"))["id"])
    await connections.database.write(accounts.delete, connections.log, "ann")
    assert (await api.error(ADD, url="mailto:more@example.org")).startswith("LIMIT_EXCEEDED: The limit is 10")
    assert await api.me("channels { id }") == {"channels": []}

    skip_ahead(DAY)
    await api.value(ADD, url="mailto:eve@example.org")
    assert len(await connections.database.read(lambda sql: sql.execute(select(quotas.counts)).all())) == 2


@embedded_only
async def test_an_unknown_recipient_disables_the_channel_at_once(connections, api, worker, mailbox):
    await confirmed_address(api, mailbox)
    mailbox.rcpt_replies.append("550 5.1.1 no such user")
    await raise_alerts(connections, 3)
    await drained(connections)
    channel = await api.channel()
    assert (channel["disabled"], channel["failing"], len(mailbox.mails)) == (True, True, 1)
    assert channel["lastError"] == "The mail server does not accept this address (code 550)."


@embedded_only
async def test_a_postponed_mail_is_no_failure_and_is_sent_later(
    connections, api, worker, mailbox, monkeypatch
):
    id = await confirmed_address(api, mailbox)
    await drained(connections)
    monkeypatch.setattr(mail, "MAX_WAITING", 0)
    await raise_alerts(connections)

    async def is_postponed():
        (endpoint,) = (await connections.database.read(endpoints.endpoints_of_users, ["ann"]))["ann"]
        return endpoint.holder is None and (endpoint.due_at or 0) > clock.now()

    await eventually(is_postponed)
    assert not (await api.channel())["failing"]
    monkeypatch.setattr(mail, "MAX_WAITING", 1)
    assert await api.value(TEST, id=id)
    assert [one["Subject"] for one in mailbox.mails[1:]] == ["High wind", "Test from Barograph"]


@embedded_only
async def test_a_test_reports_whether_it_arrived_and_is_not_retried(
    connections, api, worker, services, caplog
):
    caplog.set_level("DEBUG")
    id = (await api.value(ADD, url=services.ntfy_url))["id"]
    services.fail(403, text=f"forbidden topic {SECRET}")
    assert await api.value(TEST, id=id) is False
    await drained(connections)
    failed = await api.channel()
    assert (failed["failing"], len(services.requests["ntfy"])) == (True, 1)
    assert failed["lastError"].startswith("It responded with status 403; check the token")
    assert await api.value(TEST, id=id) is True
    assert await api.channel() == failed | {"failing": False, "lastError": None}
    assert "is failing" in caplog.text
    assert SECRET not in f"{failed} {caplog.text}"


@embedded_only
async def test_a_test_ends_the_wait_for_a_retry(connections, api, worker, services):
    id = (await api.value(ADD, url=TELEGRAM_URL))["id"]
    services.fail(429, count=2, headers={"Retry-After": "3600"})
    await raise_alerts(connections)

    async def is_failing():
        return (await api.channel())["failing"]

    await eventually(is_failing)
    assert [await api.value(TEST, id=id) for _ in range(2)] == [False, True]
    assert "Gale" in services.requests["telegram"][2].payload["text"]


@embedded_only
async def test_tests_are_limited_and_an_unanswered_one_is_not_reported_as_sent(api, services, monkeypatch):
    monkeypatch.setattr(channels, "MAX_TEST_WAIT", 0)
    id = (await api.value(ADD, url=services.ntfy_url))["id"]
    for _ in range(20):
        assert (await api.error(TEST, id=id)).startswith("SUBGRAPH_UNAVAILABLE: The test message is queued")
    assert "LIMIT_EXCEEDED: The limit is 20 test messages" in await api.error(TEST, id=id)


@embedded_only
async def test_a_slow_service_is_not_reported_as_a_failure_of_the_server(connections, api, monkeypatch):
    monkeypatch.setattr(channels, "MAX_TEST_WAIT", 0)
    id = (await api.value(ADD, url="ntfy://127.0.0.1/topic"))["id"]
    await api.error(TEST, id=id)
    assert await connections.database.write(
        queue.claim, "worker", {False: 1}, clock.now(), clock.now() + HOUR
    )
    assert (await api.error(TEST, id=id)).startswith("CHANNEL_TIMEOUT: The service has not answered yet")


@embedded_only
async def test_a_message_that_is_always_rejected_does_not_hold_up_the_next(
    connections, api, worker, services
):
    await api.value(ADD, url=DISCORD_URL)
    services.fail(400, count=5)
    await raise_alerts(connections, 2)
    await drained(connections)
    assert (len(services.requests["discord"]), (await api.channel())["failing"]) == (6, False)


@embedded_only
@pytest.mark.parametrize("status", [404, 500])
async def test_a_dead_channel_is_disabled_until_a_test_succeeds(
    connections, api, worker, services, skip_ahead, status
):
    id = (await api.value(ADD, url=DISCORD_URL))["id"]
    services.fail(status, count=1000)
    await raise_alerts(connections, 2)

    async def channel_is(state):
        return (await api.channel())[state]

    await eventually(lambda: channel_is("failing"))
    if status == 500:
        assert not await channel_is("disabled")
        skip_ahead(7 * DAY)
    await eventually(lambda: channel_is("disabled"))
    await raise_alerts(connections)
    await drained(connections)
    services.script.clear()
    services.requests.clear()
    assert await api.value(TEST, id=id)
    await raise_alerts(connections)
    await drained(connections)
    assert (len(services.requests["discord"]), await channel_is("disabled")) == (2, False)


@embedded_only
async def test_a_webhook_that_responds_with_410_is_disabled_and_stays_listed(
    connections, api, worker, receiver
):
    await api.value(f'mutation {{ addWebhook(url: "{receiver.url("/gone")}") {{ secret }} }}')
    assert await api.me("webhooks { disabled }") == {"webhooks": [{"disabled": False}]}
    receiver.statuses["/gone"] = [410]
    for _ in range(2):
        await raise_alerts(connections, 2)
        await drained(connections)
    assert await api.me("webhooks { disabled }") == {"webhooks": [{"disabled": True}]}
    assert len(receiver.requests["/gone"]) == 1


@embedded_only
async def test_channels_are_their_owners_alone_and_separate_from_webhooks(connections, api):
    ids = [(await api.value(ADD, url=f"ntfy://topic{number}"))["id"] for number in range(10)]
    assert (await api.value(ADD, url="https://ntfy.sh/topic0"))["id"] == ids[0]
    assert "LIMIT_EXCEEDED: You can have at most 10 channels" in await api.error(ADD, url="ntfy://more")
    webhook = await api.value('mutation { addWebhook(url: "https://hooks.test") { webhook { id } } }')
    assert await api.me("webhooks { id } devices { id }") == {"webhooks": [webhook["webhook"]], "devices": []}

    absent = await api.error(REMOVE, id="channel:absent")
    for other in (BOB, OPERATOR):
        assert [await api.error(query, other, id=ids[0]) for query in (TEST, REMOVE)] == [absent] * 2
        listing = ENTITY.replace("FIELDS", "channels { id }")
        assert (await api.error(listing, other, id=ANN.id)).startswith("FORBIDDEN")
    assert await api.error(REMOVE, id=webhook["webhook"]["id"].removeprefix("webhook:")) == absent
    remove_webhook = REMOVE.replace("Channel", "Webhook")
    assert (await api.error(remove_webhook, id=ids[0].removeprefix("channel:"))).startswith("NOT_FOUND")
    assert await api.value(REMOVE, id=ids[0]) == ids[0]
    assert len((await api.me("channels { id }"))["channels"]) == 9
    assert await connections.database.read(queue.next_due, [False, True]) is None


@embedded_only
async def test_what_the_server_cannot_send_to_is_refused_with_the_setting_that_it_lacks(connections, api):
    async def offers_mail():
        return {"name": "E-mail"} in await api.value("{ channelServices { name } }")

    keys = f'p256dh: "{browser.P256DH}", auth: "{browser.AUTH}"'
    add_iphone = f'mutation {{ addDevice(endpoint: "https://web.push.apple.com/a", {keys}) }}'
    assert await offers_mail()
    assert await api.value(add_iphone)
    for url in ("ntfy://127.0.0.2/topic", "matrix://token@0x7f.1/#room"):
        assert (await api.error(ADD, url=url)).startswith("BAD_USER_INPUT")
    for name in ("public_url", "smtp_url"):
        connections.settings = connections.settings.model_copy(update={name: None})
        assert f"BAROGRAPH_{name.upper()}" in await api.error(ADD, url="mailto:ann@example.org")
        assert not await offers_mail()
    assert "set BAROGRAPH_PUSH_CONTACT" in await api.error(add_iphone)
