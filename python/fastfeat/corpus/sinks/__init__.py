"""The formats in which features, and the lists that describe them, are written."""
