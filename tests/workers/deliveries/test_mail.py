"""Tests e-mail against a real SMTP server."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from pydantic import ValidationError

from core.settings import Settings
from core.settings.mail import parse_smtp_url
from tests.support.fixtures import eventually
from tests.workers.deliveries.stand_ins import mail_server
from workers.deliveries import mail
from workers.deliveries.wording import Message

MESSAGE = Message(
    "Frost – Zürich 🍎 " * 8 + "<b>", "It is -2 °C.\n.\nBcc: x@y.test", "https://weather.test/#/"
)
UNSUBSCRIBE = f"https://weather.test/v1/email/unsubscribe?token={'a' * 70}"


def mailer(url, **settings):
    return mail.Mailer(Settings(smtp_url=url, **settings), url, "https://weather.test")


def send(sender):
    return sender.send("ann@example.org", MESSAGE, "msg_1", UNSUBSCRIBE)


@pytest.fixture
def certificate(tmp_path):
    """Returns a server's TLS context for 127.0.0.1, and the file with which a client can trust it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=mail")
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    file = tmp_path / "mail.pem"
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(signed.public_bytes(Encoding.PEM) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context, file


async def test_a_mail_is_plain_text_with_a_one_click_unsubscribe_header(mailbox):
    url = f"smtp://127.0.0.1:{mailbox.port}"
    await send(mailer(url))
    await send(mailer(url, smtp_from='"Météo, Inc." <alerts@example.org>'))
    (first, second), envelope = mailbox.mails, mailbox.envelopes[0]
    assert (envelope.mail_from, envelope.rcpt_tos) == ("barograph@weather.test", ["ann@example.org"])
    assert second["From"].addresses[0].display_name == "Météo, Inc."
    assert (first["Subject"], first.get_content_type(), first["Bcc"]) == (MESSAGE.title, "text/plain", None)
    assert first.get_content().replace("\r\n", "\n").startswith(f"{MESSAGE.body}\n\n{MESSAGE.link}\n")
    assert UNSUBSCRIBE in first.get_content()
    assert envelope.content.isascii()
    assert f"\r\nList-Unsubscribe: <{UNSUBSCRIBE}>\r\n".encode() in envelope.content
    assert first["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert first["Message-ID"] == "<msg_1@weather.test>"


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
async def test_tls_needs_a_trusted_certificate_and_the_right_password(certificate, scheme):
    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=tuple(login) == (b"bot@example.org", b"p@ss"), handled=False)

    context, file = certificate
    tls = {"tls_context": context} if scheme == "smtp" else {"ssl": context, "auth_require_tls": False}
    async with mail_server(authenticator=authenticate, auth_required=True, **tls) as mailbox:
        url = f"{scheme}://bot%40example.org:p%40ss@127.0.0.1:{mailbox.port}"
        untrusted = await send(mailer(url))
        wrong = await send(mailer(url.replace("p%40ss", "guess"), smtp_ca_file=file))
        assert (await send(mailer(url, smtp_ca_file=file))).is_success
    assert "CERTIFICATE_VERIFY_FAILED" in untrusted.detail
    assert ("code 535" in wrong.summary, wrong.is_permanent) == (True, False)
    assert [envelope.mail_from for envelope in mailbox.envelopes] == ["bot@example.org"]


async def test_a_password_goes_to_another_machine_only_over_tls(mailbox):
    urls = ("smtp://a:b@mail.test", "smtp://a:b@localhost", "smtp://a:b@mail.test?starttls=never")
    assert [parse_smtp_url(url).start_tls for url in urls] == [True, None, False]
    result = await send(mailer(f"smtp://127.0.0.1:{mailbox.port}?starttls=always"))
    assert ("STARTTLS" in result.detail, mailbox.envelopes) == (True, [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"smtp_url": "mail.test:25"}, "write it like smtp://"),
        ({"smtp_url": "smtp://ann:hunter/2@mail.test"}, "percent-encode"),
        ({"smtp_url": "smtp://ann@mail.test"}, "both a user and a password"),
        ({"smtp_url": "smtp://mail.test?verify=no"}, "its only option"),
        ({"smtp_url": "smtp://mail.test", "smtp_from": "a@b.test\nBcc: c@d.test"}, "write it like alerts@"),
        ({"smtp_from": "a@b.test"}, "needs BAROGRAPH_SMTP_URL"),
    ],
)
def test_a_bad_mail_setting_is_refused_with_its_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**settings)


@pytest.mark.parametrize(
    ("reply", "is_permanent"),
    [
        ("550 5.1.1 <Ann@example.org>: no such user", True),
        ("450 4.2.0 <ann@example.org>: greylisted", False),
        ("550 relay not permitted", False),
        ("553 5.7.1 not logged in", False),
    ],
)
async def test_only_a_refusal_of_the_recipient_itself_is_permanent(mailbox, reply, is_permanent):
    mailbox.rcpt_replies.append(reply)
    result = await send(mailer(f"smtp://127.0.0.1:{mailbox.port}"))
    assert (result.is_success, result.is_permanent) == (False, is_permanent)
    assert "example.org" not in str(result)


async def test_a_burst_shares_a_few_connections_and_its_excess_is_postponed(mailbox, monkeypatch):
    monkeypatch.setattr(mail, "MAX_WAITING", 8)
    sender = mailer(f"smtp://127.0.0.1:{mailbox.port}", smtp_connections=2, delivery_timeout=120)
    mailbox.accepting.clear()
    attempts = asyncio.gather(*(send(sender) for _ in range(13)))
    await eventually(lambda: len(mailbox.envelopes) == 2)
    mailbox.accepting.set()
    results = await attempts
    assert [result.is_success for result in results] == [True] * 10 + [False] * 3
    assert len({result.postponed_until for result in results[10:]} - {None}) == 3
    assert (len(mailbox.envelopes), len(mailbox.peers)) == (10, 2)


async def test_a_silent_mail_server_times_out(mailbox):
    mailbox.accepting.clear()
    result = await send(mailer(f"smtp://127.0.0.1:{mailbox.port}", delivery_timeout=0.1))
    assert result.summary == "the mail server did not answer within 0.1 s"
