"""Aligns utterances with models and a lexicon that are in memory."""
