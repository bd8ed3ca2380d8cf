"""Rows put straight into the database, round the engine."""

import factory

from billing.models import Charge
from core import clock


class ChargeFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Charge

    id = factory.Sequence("chg_{:029x}".format)
    cause = Charge.Cause.CALL
    meter = "llm"
    billable = False
    amount_nanos = 1
    started_at = factory.LazyFunction(clock.now)
    ended_at = recorded_at = factory.SelfAttribute("started_at")
