from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from kuiper_client import routes
from kuiper_client.amounts import format_dollars
from kuiper_client.cli.connecting import connected
from kuiper_client.cli.groups import ListingGroup
from kuiper_client.cli.options import DEFAULT_COUNT, AsJson, Count, Everything, tag
from kuiper_client.cli.output import Cell, print_json, print_table, remark, say, when
from kuiper_client.errors import BadUsage
from kuiper_client.resources import InvoiceLine

if TYPE_CHECKING:
    from kuiper_client.connection import Connection

app = typer.Typer(cls=ListingGroup, help="List and show invoices, and this month's bill so far.")

INVOICE_HELP = "An invoice's id, number or month (2027-01)."


@app.command("list")
def list_invoices(
    count: Count = DEFAULT_COUNT, everything: Everything = False, as_json: AsJson = False
) -> None:
    """List invoices, newest first. This is what `kuiper invoices` alone does."""
    with connected(as_json) as kuiper:
        invoices = kuiper.collect(routes.invoices(), None if everything else count)
    if as_json:
        print_json(invoices.raw)
    elif invoices.data:
        print_table(
            ["Id", "Number", "Month", "Status", "Total"],
            [
                [each.id, str(each.number), each.month, each.status, format_dollars(each.total)]
                for each in invoices.data
            ],
            right={"Number", "Total"},
        )
        if invoices.next:
            remark("There are older invoices. Use --limit or --all to see them.")
    else:
        remark("No invoices yet. `kuiper invoices bill` shows this month so far.")


@app.command()
def show(
    reference: Annotated[str, typer.Argument(metavar="INVOICE", parser=tag, help=INVOICE_HELP)],
    as_json: AsJson = False,
) -> None:
    """Show an invoice with its lines."""
    with connected(as_json) as kuiper:
        invoice = kuiper.send(routes.invoice(find_invoice_id(kuiper, reference)))
    if as_json:
        print_json(invoice.raw)
        return
    kind = "Credit note" if invoice.total < 0 else "Invoice"
    say(f"{kind} {invoice.number} for {invoice.month} ({invoice.id}): {invoice.status}")
    say(f"Issued {when(invoice.issued_at)} to {invoice.bill_to.name}")
    _print_lines(invoice.lines, invoice.total)


@app.command()
def bill(as_json: AsJson = False) -> None:
    """Show this month's bill so far."""
    with connected(as_json) as kuiper:
        so_far = kuiper.send(routes.bill())
    if as_json:
        print_json(so_far.raw)
        return
    say(f"The bill for {so_far.month} so far. It closes at {when(so_far.closes_at)}.")
    _print_lines(so_far.lines, so_far.total)


def find_invoice_id(kuiper: "Connection", reference: str) -> str:
    if reference.startswith("inv_"):
        return reference
    for invoice in kuiper.collect(routes.invoices()).data:
        if reference.removeprefix("#") in (str(invoice.number), invoice.month):
            return invoice.id
    raise BadUsage(f"No invoice has the number or month {reference}. `kuiper invoices` lists them.")


def _print_lines(lines: list[InvoiceLine], total: Decimal) -> None:
    say("")
    if lines:
        headings = ["Description", "Quantity", "Unit", "Price", "Amount"]
        print_table(headings, [_row(line) for line in lines], right={"Quantity", "Price", "Amount"})
        say("")
    say(f"Total {format_dollars(total)}")


def _row(line: InvoiceLine) -> list[Cell]:
    quantity = None if line.quantity is None else f"{line.quantity:,f}"
    price = None if line.price is None else f"{format_dollars(line.price, exact=True)} per {line.per:,}"
    return [line.description, quantity, line.unit, price, format_dollars(line.amount)]
