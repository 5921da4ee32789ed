"""Webhooks and Web Push."""

from pydantic import BaseModel, Field, field_validator

from core.settings.spelling import Networks


class DeliverySettings(BaseModel):
    """The delivery of alerts by webhook and Web Push."""

    delivery_allowed_networks: Networks = []
    """Private networks that deliveries may be sent to, in addition to the public internet."""
    delivery_timeout: float = Field(default=15, gt=0, le=120)
    delivery_first_retry_seconds: float = Field(default=1, gt=0, le=600)
    delivery_give_up_days: float = Field(default=7, gt=0, le=365)
    push_contact: str | None = None

    @field_validator("push_contact")
    @classmethod
    def _check_push_contact(cls, contact: str | None) -> str | None:
        if contact and not contact.startswith(("mailto:", "https://")):
            raise ValueError("give a mailto: or https:// address, such as mailto:ops@example.org")
        return contact
