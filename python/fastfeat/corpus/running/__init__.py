"""Cuts work into shards, and runs them on cores or on an executor."""
