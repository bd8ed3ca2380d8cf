"""The Billing tab. The console shows the same invoices, charges and prices."""
