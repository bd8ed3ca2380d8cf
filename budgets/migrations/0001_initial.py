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
            name="Budget",
            fields=[
                ("id", core.fields.IdField(max_length=64, primary_key=True, serialize=False)),
                ("scope", models.CharField(max_length=16)),
                ("target", models.CharField(blank=True, max_length=258)),
                ("target_name", models.CharField(blank=True, max_length=258)),
                ("period", models.CharField(max_length=16)),
                ("timezone", models.CharField(max_length=64)),
                (
                    "action",
                    models.CharField(choices=[("block", "Block"), ("notify", "Notify")], max_length=16),
                ),
                ("limit_nanos", models.BigIntegerField()),
                ("notify_at", models.JSONField(default=list)),
                ("created_at", models.DateTimeField()),
                ("counters", models.JSONField(default=dict)),
                ("alert_id", models.CharField(blank=True, max_length=64)),
                ("alert_percent", models.IntegerField(null=True)),
                ("alert_at", models.DateTimeField(null=True)),
                ("alert_until", models.DateTimeField(null=True)),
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
            name="Dismissal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("alert_id", models.CharField(max_length=64)),
                (
                    "budget",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="budgets.budget"
                    ),
                ),
                (
                    "membership",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.membership",
                    ),
                ),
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
            name="Hold",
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
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("settled", "Settled"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                        ],
                        max_length=16,
                    ),
                ),
                ("amount_nanos", models.BigIntegerField(null=True)),
                ("quantity", core.fields.ExactDecimalField(null=True)),
                ("price_nanos", models.BigIntegerField(null=True)),
                ("per", models.BigIntegerField()),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("charged_nanos", models.BigIntegerField(null=True)),
                ("lease_size_nanos", models.BigIntegerField(null=True)),
                ("granted_nanos", models.BigIntegerField(default=0)),
                ("calls", models.BigIntegerField(default=0)),
                ("ending", models.BooleanField(default=False)),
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
        migrations.AddIndex(
            model_name="budget",
            index=models.Index(fields=["org", "alert_until"], name="budgets_with_banners"),
        ),
        migrations.AddConstraint(
            model_name="budget",
            constraint=models.UniqueConstraint(
                fields=("org", "target", "scope", "period", "action"), name="one_budget_of_a_kind"
            ),
        ),
        migrations.AddConstraint(
            model_name="budget",
            constraint=models.CheckConstraint(
                condition=models.Q(("limit_nanos__gte", 0)), name="limit_is_not_negative"
            ),
        ),
        migrations.AddConstraint(
            model_name="dismissal",
            constraint=models.UniqueConstraint(fields=("membership", "budget"), name="one_dismissal_each"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["org", "status", "expires_at"], name="holds_by_deadline"),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount_nanos__gte", 0)), name="hold_is_not_negative"
            ),
        ),
    ]
