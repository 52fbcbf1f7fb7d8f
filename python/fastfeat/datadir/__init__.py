"""Kaldi's data directory: loading, validating and repairing it."""
