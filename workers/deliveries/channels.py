"""Sends a queued message to a channel: by e-mail, or through Apprise.

Both libraries are imported on first use and in a thread, so that they delay neither start-up nor other work.
"""

import asyncio
from typing import TYPE_CHECKING

from core import clock
from core.channels import email_links, urls
from core.channels.email_links import Action
from core.settings import Settings
from stores.deliveries.channels import Purpose, decode_direct_message
from stores.deliveries.queue import Delivery
from workers.deliveries import messages, wording
from workers.deliveries.client import Client, PostResult

if TYPE_CHECKING:
    from workers.deliveries.apprise_services import AppriseSender
    from workers.deliveries.mail import Mailer


class ChannelSender:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loading = asyncio.Lock()
        self._apprise: AppriseSender | None = None
        self._mailer: Mailer | None = None

    def close(self) -> None:
        if self._mailer:
            self._mailer.close()

    async def send(self, delivery: Delivery, client: Client) -> PostResult:
        channel = urls.parse_channel(delivery.endpoint.url)
        if channel.service == urls.EMAIL:
            return await self._send_mail(delivery, str(channel.options["address"]))
        async with self._loading:
            self._apprise = self._apprise or await asyncio.to_thread(_load_apprise)
        message, message_id = self._message(delivery), messages.message_id(delivery)
        return await self._apprise.send(client, delivery.endpoint.id, channel, message, message_id)

    async def _send_mail(self, delivery: Delivery, address: str) -> PostResult:
        smtp_url, public_url, channel = self._settings.smtp_url, self._settings.public_url, delivery.endpoint
        if not (smtp_url and public_url):
            return PostResult(None, "the deliveries worker needs BAROGRAPH_SMTP_URL and BAROGRAPH_PUBLIC_URL")
        async with self._loading:
            self._mailer = self._mailer or await asyncio.to_thread(self._load_mailer, smtp_url, public_url)
        direct = None if delivery.notice else decode_direct_message(delivery.body)
        if direct and direct.purpose == Purpose.CONFIRMATION:
            link = email_links.link(public_url, Action.CONFIRM, channel.id, channel.secret, direct.expires_at)
            message, unsubscribe_link = wording.confirmation_message(public_url, link), None
        else:
            message = self._message(delivery)
            unsubscribe_link = email_links.link(public_url, Action.UNSUBSCRIBE, channel.id, channel.secret)
        return await self._mailer.send(address, message, messages.message_id(delivery), unsubscribe_link)

    def _message(self, delivery: Delivery) -> wording.Message:
        if delivery.notice:
            return wording.alert_message(
                delivery.notice, delivery.units, self._settings.public_url, clock.now()
            )
        return wording.trial_message(self._settings.public_url)

    def _load_mailer(self, smtp_url: str, public_url: str) -> "Mailer":
        from workers.deliveries.mail import Mailer

        return Mailer(self._settings, smtp_url, public_url)


def _load_apprise() -> "AppriseSender":
    from workers.deliveries.apprise_services import AppriseSender

    return AppriseSender()
