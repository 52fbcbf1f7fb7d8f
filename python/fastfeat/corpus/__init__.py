"""Data directories, and feature extraction for whole corpora."""
