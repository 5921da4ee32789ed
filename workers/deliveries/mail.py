"""Sends e-mail through the operator's SMTP server, over a limited number of connections."""

import asyncio
import re
from contextlib import suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from urllib.parse import urlsplit

import aiosmtplib

from core import clock
from core.clock import SECOND, Millis, to_datetime
from core.security.tls import client_context
from core.settings import Settings
from core.settings.mail import parse_sender, parse_smtp_url
from workers.deliveries.client import PostResult
from workers.deliveries.wording import Message

# More messages than this do not wait for a connection, so that they cannot use up the worker's attempts.
MAX_WAITING = 200
# Postponed messages become due this far apart, so that a long backlog does not keep the database busy.
POSTPONEMENT_SPACING: Millis = 5
QUIT_SECONDS = 1.0
MAX_LOGGED_REPLY = 200

# Every server accepts 7-bit text. Raw headers are not folded, because that would turn a long link into
# encoded words, which mail programs do not read there.
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")
_UNKNOWN_RECIPIENT_CODES = (501, 550, 551, 553)
# These replies to RCPT mean that the operator's settings are wrong, and say nothing about the recipient.
_SENDER_PROBLEM = re.compile(r"\b5\.7\.[0-9]|\b5\.1\.[78]\b|\brelay|\bauthenticat|\bsender", re.IGNORECASE)


class Mailer:
    def __init__(self, settings: Settings, smtp_url: str, public_url: str) -> None:
        self._server = parse_smtp_url(smtp_url)
        self._timeout_seconds = settings.delivery_timeout
        self._tls = client_context(settings.smtp_ca_file)
        host = urlsplit(public_url).hostname or ""
        self._domain = host if re.fullmatch(r"[a-z0-9.-]*[a-z]", host) else "localhost"
        default = "", f"barograph@{self._domain}"
        name, self._address = parse_sender(settings.smtp_from or self._server.user or "") or default
        self._sender = Address(name or "Barograph", addr_spec=self._address)
        self._slots = asyncio.Semaphore(settings.smtp_connections)
        self._waiting = 0
        self._idle: list[aiosmtplib.SMTP] = []
        self._postponed_until: Millis = 0

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def send(self, address: str, message: Message, id: str, unsubscribe_link: str | None) -> PostResult:
        """`id` is the same in every attempt, so that a mailbox can recognize a repeated message."""
        deadline = asyncio.get_running_loop().time() + self._timeout_seconds
        if not await self._acquire_slot():
            self._postponed_until = max(clock.now() + SECOND, self._postponed_until + POSTPONEMENT_SPACING)
            return PostResult(None, "every SMTP connection is busy", postponed_until=self._postponed_until)
        try:
            return await self._transmit(
                address, self._compose(address, message, id, unsubscribe_link), deadline
            )
        except TimeoutError:
            return PostResult(None, f"the mail server did not answer within {self._timeout_seconds:g} s")
        except (aiosmtplib.SMTPException, OSError) as error:
            return _failure(error, address)
        finally:
            self._slots.release()

    async def _acquire_slot(self) -> bool:
        """Waits for at most half of the attempt's time, which leaves the other half for sending."""
        if self._waiting >= MAX_WAITING:
            return False
        self._waiting += 1
        try:
            async with asyncio.timeout(self._timeout_seconds / 2):
                return await self._slots.acquire()
        except TimeoutError:
            return False
        finally:
            self._waiting -= 1

    async def _transmit(self, address: str, content: bytes, deadline: float) -> PostResult:
        self._idle = [connection for connection in self._idle if connection.is_connected]
        connection = self._idle.pop() if self._idle else self._new_connection()
        try:
            async with asyncio.timeout_at(deadline):
                if not connection.is_connected:
                    await connection.connect()
                await connection.sendmail(self._address, [address], content)
            if self._waiting > len(self._idle):
                self._idle.append(connection)
            else:
                # The server has accepted the message, so a failure here must not cause a retry.
                with suppress(aiosmtplib.SMTPException, OSError):
                    await connection.quit(timeout=QUIT_SECONDS)
        finally:
            if connection not in self._idle:
                connection.close()
        return PostResult(200, "the mail server accepted the message")

    def _new_connection(self) -> aiosmtplib.SMTP:
        server = self._server
        return aiosmtplib.SMTP(
            hostname=server.host,
            port=server.port,
            username=server.user,
            password=server.password,
            local_hostname=self._domain,
            use_tls=server.use_tls,
            start_tls=server.start_tls,
            tls_context=self._tls,
            timeout=self._timeout_seconds,
        )

    def _compose(self, address: str, message: Message, id: str, unsubscribe_link: str | None) -> bytes:
        mail = EmailMessage(_POLICY)
        mail["From"] = self._sender
        mail["To"] = address
        mail["Subject"] = message.title
        mail["Date"] = format_datetime(to_datetime(clock.now()))
        mail.set_raw("Message-ID", f"<{id}@{self._address.rpartition('@')[2]}>")
        # This stops out-of-office replies (RFC 3834).
        mail["Auto-Submitted"] = "auto-generated"
        paragraphs = [message.body, message.link]
        if unsubscribe_link:
            mail.set_raw("List-Unsubscribe", f"<{unsubscribe_link}>")
            mail["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
            paragraphs.append(f"To stop these e-mails, open:\n{unsubscribe_link}")
        mail.set_content("\n\n".join(filter(None, paragraphs)))
        return mail.as_bytes()


def _failure(error: Exception, address: str) -> PostResult:
    """The server's reply is only for the operator's log, which must not contain the recipient's address."""
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = error.recipients[0]
    reply = re.sub(re.escape(address), "RECIPIENT", str(error), flags=re.IGNORECASE)
    detail = f"{type(error).__name__}: {reply[:MAX_LOGGED_REPLY]}"
    if (
        isinstance(error, aiosmtplib.SMTPRecipientRefused)
        and error.code in _UNKNOWN_RECIPIENT_CODES
        and not _SENDER_PROBLEM.search(reply)
    ):
        summary = f"the mail server does not accept this address (code {error.code})"
        return PostResult(None, summary, detail=detail, is_permanent=True)
    code = f" (code {error.code})" if isinstance(error, aiosmtplib.SMTPResponseException) else ""
    summary = f"the mail server did not take the message{code}; the operator's log has the cause"
    return PostResult(None, summary, detail=detail)
