"""Ids and secrets."""

import hashlib
import random
import secrets


def sortable_id(prefix: str, serial: int, random_bytes: int, *, secret: bool = False) -> str:
    """An id that sorts by `serial`, so that it is also a list's order and its cursor."""
    # The system's randomness lets go of the GIL, which a batch of charges would pay for at each one.
    tail = secrets.token_bytes(random_bytes) if secret else random.randbytes(random_bytes)
    return f"{prefix}_{serial:013x}{tail.hex()}"


def new_secret(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(20)}"


def hash_secret(secret: str) -> str:
    # Secrets are 160 random bits, so a slow password hash would add nothing but latency.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def serial_of(row_id: str) -> int:
    """What `sortable_id` was given."""
    return int(row_id.partition("_")[2][:13], 16)
