"""Tells which shards are up to date, and redoes the others."""
