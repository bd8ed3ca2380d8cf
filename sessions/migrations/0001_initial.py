import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import core.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Session",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("project", models.CharField(blank=True, max_length=64)),
                ("key_id", models.CharField(blank=True, max_length=64)),
                ("key_name", models.CharField(blank=True, max_length=128)),
                ("client", models.CharField(blank=True, max_length=128)),
                ("server", models.CharField(blank=True, max_length=128)),
                ("tool", models.CharField(blank=True, max_length=258)),
                ("meter", models.CharField(max_length=64)),
                ("billable", models.BooleanField()),
                (
                    "kind",
                    models.CharField(choices=[("browser", "Browser"), ("sandbox", "Sandbox")], max_length=16),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("live", "Live"), ("hibernated", "Hibernated"), ("released", "Released")],
                        max_length=16,
                    ),
                ),
                ("metadata", models.JSONField(default=dict)),
                ("timeout_seconds", models.IntegerField()),
                ("idle_timeout_seconds", models.IntegerField(null=True)),
                ("started_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("heartbeat_at", models.DateTimeField()),
                ("released_at", models.DateTimeField(null=True)),
                ("release_reason", models.CharField(blank=True, max_length=32)),
                ("charged_nanos", models.BigIntegerField(default=0)),
                ("changed_at", models.DateTimeField(db_index=True)),
                ("held_from", models.DateTimeField()),
                ("paid_until", models.DateTimeField()),
                ("price_nanos", models.BigIntegerField()),
                ("per", models.BigIntegerField()),
                ("due_at", models.DateTimeField(null=True)),
                ("renews", models.BooleanField(default=False)),
                (
                    "org",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.organisation",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["org", "id"], name="sessions_by_age"),
                    models.Index(
                        fields=["org", "status", "due_at", "renews", "id"], name="sessions_by_deadline"
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("due_at__isnull", False), ("status", "live")),
                            models.Q(models.Q(("status", "live"), _negated=True), ("due_at", None)),
                            _connector="OR",
                        ),
                        name="live_sessions_have_a_deadline",
                    )
                ],
            },
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
    ]
