"""Keeps a process alive for as long as its session, and no longer."""
