from django.urls import path

from dashboard.billing import pages

urlpatterns = [
    path("billing", pages.billing, name="billing"),
    path("billing/bill-to", pages.edit_bill_to, name="edit_bill_to"),
    path("billing/invoices/<slug:invoice_id>", pages.invoice, name="invoice"),
    path("billing/<slug:month>/lines/<str:line_key>", pages.line, name="invoice_line"),
]
