"""The formats in which features, and the lists that describe them, are written."""

INDEXES = {"ark": "feats.scp", "npy": "npy.scp"}
