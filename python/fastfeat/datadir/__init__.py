"""Kaldi's data directory: loading, validating, repairing, and making one from others."""
