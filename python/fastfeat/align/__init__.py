"""Forced alignment with Kaldi's GMM-HMM models."""
