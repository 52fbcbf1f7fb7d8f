"""From a shard's utterance records to their features."""
