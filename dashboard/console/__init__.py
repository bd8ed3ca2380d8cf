"""The operator's pages, under /operator."""
