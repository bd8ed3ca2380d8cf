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
            name="Entry",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("type", models.CharField(max_length=64)),
                ("time", models.DateTimeField()),
                ("actor", models.CharField(max_length=254)),
                ("actor_id", models.CharField(blank=True, max_length=64)),
                ("project", models.CharField(blank=True, max_length=64)),
                ("data", models.JSONField()),
                ("in_outbox", models.BooleanField(default=True)),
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
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Letter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recipient", models.EmailField(max_length=254)),
                ("topic", models.CharField(max_length=64)),
                ("untold", models.JSONField(default=dict)),
                ("quiet_until", models.DateTimeField()),
                ("first_due_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("attempts", models.IntegerField(default=0)),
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
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("url", models.TextField()),
                ("host", models.CharField(max_length=255)),
                ("types", models.JSONField()),
                (
                    "format",
                    models.CharField(choices=[("standard", "Standard"), ("slack", "Slack")], max_length=16),
                ),
                ("encrypted_secret", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("after_entry_id", models.CharField(max_length=64)),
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
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_index=True)),
                (
                    "status",
                    models.CharField(
                        choices=[("pending", "Pending"), ("delivered", "Delivered"), ("failed", "Failed")],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("attempts", models.IntegerField(default=0)),
                ("attempted_at", models.DateTimeField(null=True)),
                ("response_status", models.IntegerField(null=True)),
                ("response_body", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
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
                (
                    "entry",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="activity.entry",
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="activity.webhook",
                    ),
                ),
            ],
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["org", "id"], name="activity_by_age"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["org", "type", "id"], name="activity_by_type"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("in_outbox", True)), fields=["time", "id"], name="activity_outbox"
            ),
        ),
        migrations.AddConstraint(
            model_name="letter",
            constraint=models.UniqueConstraint(
                fields=("org", "recipient", "topic"), name="one_letter_per_topic"
            ),
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(fields=["org", "id"], name="webhooks_by_age"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["webhook", "id"], name="deliveries_by_age"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["webhook", "due_at", "id"],
                name="deliveries_due",
            ),
        ),
    ]
