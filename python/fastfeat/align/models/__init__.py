"""Loads MFA's and Kaldi's models, and computes the features that they need."""
