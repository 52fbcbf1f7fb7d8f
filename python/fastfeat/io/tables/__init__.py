"""Kaldi's tables: specifiers, readers and the writer."""
