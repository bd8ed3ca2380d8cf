"""Ids and secrets."""

import hashlib
import secrets


def sortable_id(prefix: str, serial: int, random_bytes: int) -> str:
    """An id that sorts by `serial`, so that it is also a list's order and its cursor."""
    return f"{prefix}_{serial:013x}{secrets.token_hex(random_bytes)}"


def new_secret(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(20)}"


def hash_secret(secret: str) -> str:
    # Secrets are 160 random bits, so a slow password hash would add nothing but latency.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def serial_of(row_id: str) -> int:
    """What `sortable_id` was given."""
    return int(row_id.partition("_")[2][:13], 16)
