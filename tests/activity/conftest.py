import pytest

from tests.support.receivers import receiving


@pytest.fixture
def receiver(settings):
    settings.WEBHOOKS_ALLOW_PRIVATE = True
    with receiving() as server:
        yield server


@pytest.fixture
def webhook(acme, receiver):
    return acme.owner.create("/v1/webhooks", url=receiver.url)
