"""Kaldi's programs, which read and write tables."""
