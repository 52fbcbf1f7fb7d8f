"""`align` with a Kaldi lang directory: from a data directory to Kaldi's files."""
