"""What an export's rows say beyond their charges. It is read once, as the export begins."""

from dataclasses import dataclass

from accounts.models import Organisation
from billing import invoices
from billing.charges import ChargeView
from billing.meters import Meter, meter_charged, versions_for
from billing.models import Invoice, MeterVersion


@dataclass(frozen=True, slots=True)
class Context:
    org: Organisation
    issuer: str
    # By month.
    invoice_ids: dict[str, str]
    # By meter.
    versions: dict[str, list[MeterVersion]]

    @classmethod
    def of(cls, org: Organisation) -> "Context":
        versions: dict[str, list[MeterVersion]] = {}
        for version in versions_for(org.id):
            versions.setdefault(version.key, []).append(version)
        invoice_ids = dict(Invoice.of(org.id).values_list("month", "id"))
        return cls(org, invoices.issuer().name or "Kuiper", invoice_ids, versions)

    def meter(self, charge: ChargeView) -> Meter | None:
        """As it was then. An adjustment may have none."""
        versions = self.versions.get(charge.meter, ())
        return meter_charged(charge.meter, charge.price_nanos, charge.per, versions, charge.started_at)
