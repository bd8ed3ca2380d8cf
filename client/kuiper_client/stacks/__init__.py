"""gridctl's stack files, of which Kuiper reads the `limits:` block."""
