"""Each stage takes the model of the stage before, and aligns its own shards."""
