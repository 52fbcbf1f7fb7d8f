"""Kaldi's tables and objects, and audio files."""
