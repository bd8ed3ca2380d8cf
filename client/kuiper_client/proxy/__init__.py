"""`kuiper proxy`: holds the worst case of each LLM request, and settles on the usage reported."""
