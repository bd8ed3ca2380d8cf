import decimal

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
            name="Issuer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=128)),
                ("address", models.TextField(blank=True)),
                ("tax_id", models.CharField(blank=True, max_length=128)),
                ("notes", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="MeterVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=64)),
                ("product", models.CharField(max_length=16)),
                ("unit", models.CharField(max_length=128)),
                ("price_nanos", models.BigIntegerField(null=True)),
                ("per", models.BigIntegerField()),
                ("billable", models.BooleanField()),
                ("effective_at", models.DateTimeField()),
                (
                    "org",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.organisation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SeenEvent",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField(db_index=True)),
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
                "abstract": False,
            },
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="BillTo",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("name", models.CharField(blank=True, max_length=128)),
                ("address", models.TextField(blank=True)),
                ("tax_id", models.CharField(blank=True, max_length=128)),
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
                "constraints": [models.UniqueConstraint(fields=("org",), name="one_bill_to_each")],
            },
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Charge",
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
                    "cause",
                    models.CharField(
                        choices=[
                            ("session", "Session"),
                            ("call", "Call"),
                            ("hold", "Hold"),
                            ("lease", "Lease"),
                            ("event", "Event"),
                            ("adjustment", "Adjustment"),
                        ],
                        max_length=16,
                    ),
                ),
                ("cause_id", models.CharField(blank=True, max_length=128)),
                ("session_id", models.CharField(blank=True, max_length=64)),
                ("amount_nanos", models.BigIntegerField()),
                ("unpriced", models.BooleanField(default=False)),
                ("quantity", core.fields.ExactDecimalField(null=True)),
                ("price_nanos", models.BigIntegerField(null=True)),
                ("per", models.BigIntegerField(default=1)),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField()),
                ("metered_from", models.DateTimeField(null=True)),
                ("recorded_at", models.DateTimeField()),
                ("invoice_month", models.CharField(blank=True, max_length=7)),
                ("reason", models.TextField(blank=True)),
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
                    models.Index(fields=["org", "started_at", "id"], name="charges_by_time"),
                    models.Index(
                        condition=models.Q(("cause", "adjustment")),
                        fields=["org", "invoice_month"],
                        name="adjustments",
                    ),
                ],
            },
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="DailyTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("project", models.CharField(blank=True, max_length=64)),
                ("key_id", models.CharField(blank=True, max_length=64)),
                ("key_name", models.CharField(blank=True, max_length=128)),
                ("client", models.CharField(blank=True, max_length=128)),
                ("server", models.CharField(blank=True, max_length=128)),
                ("tool", models.CharField(blank=True, max_length=258)),
                ("meter", models.CharField(max_length=64)),
                ("billable", models.BooleanField()),
                ("day", models.DateField()),
                ("invoice_month", models.CharField(blank=True, max_length=7)),
                ("terms", models.CharField(blank=True, max_length=40)),
                ("quantity", core.fields.ExactDecimalField(default=decimal.Decimal)),
                ("amount_nanos", models.BigIntegerField(default=0)),
                ("unpriced_calls", models.BigIntegerField(default=0)),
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
                "indexes": [models.Index(fields=["org", "invoice_month"], name="totals_by_invoice")],
                "constraints": [
                    models.UniqueConstraint(
                        fields=(
                            "org",
                            "day",
                            "project",
                            "key_id",
                            "meter",
                            "billable",
                            "client",
                            "server",
                            "tool",
                            "invoice_month",
                            "terms",
                        ),
                        name="one_total_per_day",
                    )
                ],
            },
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Invoice",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("number", models.IntegerField()),
                ("month", models.CharField(max_length=7)),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "Open"), ("paid", "Paid"), ("void", "Void")], max_length=16
                    ),
                ),
                ("issued_at", models.DateTimeField()),
                ("issuer", models.JSONField()),
                ("bill_to", models.JSONField()),
                ("lines", models.JSONField()),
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
                "constraints": [
                    models.UniqueConstraint(fields=("org", "month"), name="one_invoice_a_month"),
                    models.UniqueConstraint(fields=("org", "number"), name="one_invoice_a_number"),
                ],
            },
            managers=[
                ("across_tenants", django.db.models.manager.Manager()),
            ],
        ),
    ]
