"""The Usage page: what is blocked, what was spent and is held, the budgets, and what spent it."""

from dashboard.usage.page import show_usage

__all__ = ["show_usage"]
