"""Follows a station's reading through a whole installation to an SMTP server, ntfy and Telegram."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings
from tests.workers.deliveries.stand_ins import SECRET, TELEGRAM_URL, link_in, telegram_text
from tests.workers.deliveries.test_channels import ADD, PUBLIC_URL
from tests.workers.deliveries.test_deliverer import DELIVERY_SETTINGS

PLACE = "<i>Hügel</i> & *Co*"
RULE = "<b>Frost</b> [now](http://a.test) 🍎"
REGISTER = "mutation ($input: StationInput!) { registerStation(input: $input) { key } }"
CREATE_RULE = "mutation ($input: AlertRuleInput!) { createAlertRule(input: $input) { id } }"


async def test_a_frosty_reading_reaches_mail_ntfy_and_telegram_as_text(tmp_path, services, mailbox, caplog):
    caplog.set_level("DEBUG")
    mail = {"smtp_url": f"smtp://127.0.0.1:{mailbox.port}", "public_url": PUBLIC_URL}
    async with installation(long_timeout_settings(tmp_path, **DELIVERY_SETTINGS, **mail)) as site:
        operator, ann = await site.auth_headers("root", ["admin"]), await site.auth_headers("ann")
        station = {"id": "hill", "name": PLACE, "latitude": 0.3, "longitude": 6.7, "timeZone": "Asia/Tokyo"}
        key = (await site.client.query(REGISTER, operator, input=station))["registerStation"]["key"]
        await site.client.query("mutation { updateProfile(units: IMPERIAL) { id } }", ann)
        for url in ("mailto:ann@example.org", services.ntfy_url, TELEGRAM_URL):
            await site.client.query(ADD, ann, url=url)
        (confirmation,) = await eventually(lambda: mailbox.mails)
        confirm = link_in(confirmation, "confirm").removeprefix(PUBLIC_URL)
        async with site.client.session.post(confirm) as response:
            assert response.status == 200
        rule = {"name": RULE, "locationId": "hill", "measurement": "temperature", "below": 0}
        await site.client.query(CREATE_RULE, ann, input=rule | {"severity": "SEVERE"})

        time = datetime.now(UTC) + timedelta(seconds=1)
        assert (await site.client.report(key, {"time": time.isoformat(), "temperature": -5})).status == 202
        await eventually(lambda: len(services.requests) == 2 and len(mailbox.mails) == 2)

    (ntfy,), (telegram,), mail = services.requests["ntfy"], services.requests["telegram"], mailbox.mails[1]
    title, body, link = f"{RULE} – {PLACE}", ntfy.payload["message"], f"{PUBLIC_URL}/#/place/hill"
    assert "23 °F" in body
    assert body.count(f"{time.astimezone(ZoneInfo('Asia/Tokyo')):%H:%M}") == 1
    assert (ntfy.payload["title"], ntfy.payload["click"], ntfy.headers["X-Priority"]) == (title, link, "high")
    assert telegram_text(telegram.payload) == (f"{title}\n{body}\n{link}", ["b"])
    assert (mail["To"], mail["Subject"], mail.get_content_type()) == ("ann@example.org", title, "text/plain")
    assert mail.get_content().replace("\r\n", "\n").startswith(f"{body}\n\n{link}\n")
    assert link_in(mail, "unsubscribe").startswith(PUBLIC_URL)
    assert SECRET not in caplog.text
