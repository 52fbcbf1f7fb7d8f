"""The commands that work on whole corpora, as Kaldi's scripts do."""
