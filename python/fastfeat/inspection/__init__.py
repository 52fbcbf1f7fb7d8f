"""Says what is in a corpus, an archive, a model or a dictionary."""
