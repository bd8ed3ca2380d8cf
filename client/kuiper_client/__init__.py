"""Kuiper's client side. The server imports parts of it too, so this module stays free of httpx and typer."""
