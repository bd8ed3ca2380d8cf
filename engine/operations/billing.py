"""Adjustments, an invoice's status, and the details that invoices carry."""

from accounts.actors import Actor, Power
from billing import invoices
from billing.invoices import InvoiceView, Party
from billing.meters import ADJUSTMENT_METER
from billing.models import BillTo, Charge, Invoice, Issuer
from core.money import to_text
from core.refusals import InvalidRequest, InvalidState, NotFound
from engine import admission, invoicing
from engine.books import Books
from engine.operations.events import attribute
from kuiper_client.redaction import redacted


def adjust(
    books: Books,
    actor: Actor,
    *,
    amount_nanos: int,
    reason: str,
    meter: str = "",
    project: str = "",
    key: str = "",
) -> Charge:
    """A correction, dated now. It is billed unless it names a meter that isn't billable."""
    actor.require(Power.OPERATE)
    if not amount_nanos:
        raise InvalidRequest({"amount": "An adjustment of zero would change nothing."})
    reason = redacted(reason)
    spender = attribute(books, actor, project, key)
    billable = admission.known_meter(books, meter).billable if meter else True
    admission.check_size(books, amount_nanos, "amount")
    charge = books.charge(
        spender,
        cause=Charge.Cause.ADJUSTMENT,
        meter=meter or ADJUSTMENT_METER,
        billable=billable,
        amount_nanos=amount_nanos,
        reason=reason,
    )
    about = {"chargeId": charge.id, "project": spender.project or None, "meter": charge.meter}
    books.log("adjustment.posted", actor, amount=to_text(amount_nanos), reason=reason, **about)
    return charge


def set_invoice_status(books: Books, actor: Actor, invoice_id: str, *, status: str) -> InvoiceView:
    actor.require(Power.OPERATE)
    invoice = books.rows.get(Invoice, invoice_id)
    if invoice is None:
        raise NotFound.of("invoice")
    if invoice.status != status:
        if invoice.status == Invoice.Status.VOID:
            raise InvalidState("A void invoice stays void. Post an adjustment to bill its amount again.")
        invoice.status = status
        books.rows.save(invoice)
        invoicing.log(books, "invoice.updated", actor, invoice)
    return invoices.view(invoice)


def set_bill_to(books: Books, actor: Actor, **details: str) -> Party:
    """Any of `name`, `address` and `tax_id`, for invoices that are yet to be issued."""
    actor.require(Power.MANAGE)
    found = books.rows.find(BillTo.of(books.org.id))
    row = found[0] if found else books.rows.add(BillTo(id=books.new_id("blt")))
    if any(getattr(row, name) != value for name, value in details.items()):
        for name, value in details.items():
            setattr(row, name, value)
        books.rows.save(row)
        books.log("bill_to.updated", actor)
    books.flush()
    return invoices.bill_to(books.org)


def set_issuer(actor: Actor, **details: str) -> Party:
    """Any of `name`, `address`, `tax_id` and `notes`. They belong to no organisation, so there is no lock."""
    actor.require(Power.OPERATE)
    Issuer.objects.update_or_create(pk=1, defaults=details)
    return invoices.issuer()
