"""Options, plans and extractors: from samples to features."""
