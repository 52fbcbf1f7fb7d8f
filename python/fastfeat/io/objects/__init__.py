"""The objects that a table holds."""
