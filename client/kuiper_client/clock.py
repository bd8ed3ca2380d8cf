import time


def now() -> float:
    """Seconds on a steady clock. A boot clock also counts the time that a laptop spends asleep."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()
