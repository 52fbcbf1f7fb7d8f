"""Puts finished files in place, touching only those that we wrote."""
