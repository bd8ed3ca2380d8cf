from django.db import models

from accounts.models import Record


class Entry(Record):
    """One thing that happened: a dotted type and its data. `activity.sentences` makes the prose."""

    type = models.CharField(max_length=64)
    time = models.DateTimeField()
    actor = models.CharField(max_length=254)
    actor_id = models.CharField(max_length=64, blank=True)
    project = models.CharField(max_length=64, blank=True)
    data = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["org", "id"], name="activity_by_age"),
            models.Index(fields=["org", "type", "id"], name="activity_by_type"),
        ]
