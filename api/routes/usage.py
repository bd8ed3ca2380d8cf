from rest_framework import serializers

from accounts.actors import Power
from api.endpoints import Call, Route, endpoint
from api.fields import Choice, Money, Text, Time
from api.shapes import PageQuery, TimeRange, page
from billing.meters import price_list
from core.paging import Page
from engine import usage


class UsageFilters(TimeRange):
    project = Text(required=False)
    key = Text(required=False)


class UsageQuery(UsageFilters):
    groupBy = Choice(list(usage.GROUP_COLUMNS), source="group_by", required=False)


class UsageGroup(serializers.Serializer):
    id = serializers.CharField(allow_null=True, help_text="What to filter by. A key's differs from its name.")
    name = serializers.CharField(
        allow_null=True, help_text="Null for money without this project, key or tag."
    )
    amount = Money(source="amount_nanos", allow_null=True)
    held = Money(source="held_nanos", allow_null=True)


class UsageReport(serializers.Serializer):
    total = Money(source="total_nanos", allow_null=True)
    billable = Money(source="billable_nanos", allow_null=True)
    held = Money(source="held_nanos", allow_null=True)
    unpricedCalls = serializers.IntegerField(source="unpriced_calls")
    groups = UsageGroup(many=True)

    def get_fields(self) -> dict[str, serializers.Field]:
        return {"from": Time(source="start"), "to": Time(source="end"), **super().get_fields()}


class Meter(serializers.Serializer):
    key = serializers.CharField()
    product = serializers.CharField()
    unit = serializers.CharField()
    price = Money(source="price_nanos", allow_null=True, help_text="Null where the caller states the amount.")
    per = serializers.IntegerField(help_text="How many units the price buys.")
    billable = serializers.BooleanField()


class Usage(Route):
    @endpoint("Report usage, by default this month's", Power.LOOK, query=UsageQuery, answer=UsageReport)
    def get(self, call: Call) -> usage.Usage:
        return usage.report(call.actor, call.now(), **call.args)


class Meters(Route):
    @endpoint("List the organisation's prices", Power.LOOK, query=PageQuery, answer=page(Meter))
    def get(self, call: Call) -> Page:
        after, limit = call.paging.get("cursor", ""), call.paging["limit"]
        meters = [meter for meter in price_list(call.actor.org_id, call.now()) if meter.key > after]
        return Page(meters[:limit], meters[limit - 1].key if len(meters) > limit else None)
