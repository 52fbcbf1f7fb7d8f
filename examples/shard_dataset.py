"""A PyTorch Dataset that computes features from tar shards as it goes, on several workers.

The audio may have any sample rate and any number of channels.

usage: python examples/shard_dataset.py SHARDS      a tar file, a folder, a list or a pattern
"""

import sys

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import fastfeat

RATE = 16000
FBANK = fastfeat.Fbank(sample_frequency=RATE, num_mel_bins=80, dither=0)


class Shards(IterableDataset):
    def __init__(self, shards):
        self.shards = shards

    def __iter__(self):
        worker = get_worker_info()
        part, parts = (worker.id, worker.num_workers) if worker else (0, 1)
        return fastfeat.read_records(
            self.shards, part=part, parts=parts, sample_rate=RATE, mono=True
        )


def collate(records):
    """This runs in the workers too."""
    features, lengths = FBANK.padded([record.audio for record in records])
    return {
        "ids": [record.id for record in records],
        "features": torch.from_numpy(features),
        "lengths": torch.from_numpy(lengths),
        "texts": [record.text for record in records],
    }


def batches(shards, batch_size=8, workers=2):
    return DataLoader(Shards(shards), batch_size, num_workers=workers, collate_fn=collate)


if __name__ == "__main__":
    for batch in batches(sys.argv[1]):
        print(*batch["ids"], tuple(batch["features"].shape))
