from django.db import models

from accounts.models import Record


class LimitRequest(Record):
    """An organisation's wish for a higher limit, and the operator's answer."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DECLINED = "declined"

    limit = models.CharField(max_length=32)
    value = models.IntegerField()
    reason = models.TextField()
    requested_by = models.CharField(max_length=254)
    created_at = models.DateTimeField()
    status = models.CharField(max_length=16, choices=Status)
    note = models.TextField(blank=True)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["org", "id"], name="limit_requests_by_age")]
