"""Webhooks' secrets, and the signatures of the Standard Webhooks specification."""

import base64
import secrets
from datetime import UTC, datetime

import standardwebhooks
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac


class UnreadableSecret(Exception):
    def __init__(self) -> None:
        super().__init__(
            "The webhook's secret can't be read, because KUIPER_SECRET_KEY isn't the one that it was made "
            "under. Ask the operator to restore that key, or delete the webhook and add it again."
        )


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def encrypted(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def headers(encrypted_secret: str, message_id: str, body: str) -> dict[str, str]:
    try:
        secret = _cipher().decrypt(encrypted_secret).decode()
    except InvalidToken:
        raise UnreadableSecret from None
    # The machine's time, since the receiver compares it with its own.
    now = datetime.now(UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(message_id, now, body),
    }


def _cipher() -> Fernet:
    key = salted_hmac("kuiper.webhooks", "secrets", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
