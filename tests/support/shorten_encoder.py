"""SPHERE files, and a shorten encoder that takes each kind of block in turn."""

import itertools

import numpy as np

from support.bit_writer import BitWriter

QUIT, SET_BLOCK_SIZE, SET_SHIFT, LINEAR, ZEROS = 4, 5, 6, 7, 8
DIFFERENCES = ((), (1,), (2, -1), (3, -3, 1))
WEIGHTS = (40, -20, 7, -3, 1)  # In 32nds.
TYPES = {"pcm": 5, "old mu-law": 0, "mu-law": 8}


def sphere_header(size=1024, **fields):
    lines = ["NIST_1A", f"{size:7}"]
    for name, value in fields.items():
        lines.append(f"{name} -{'i' if isinstance(value, int) else f's{len(value)}'} {value}")
    return "\n".join([*lines, "end_head\n"]).encode().ljust(size)


def _truncated(total, count):
    return abs(total) // count * (1 if total >= 0 else -1)


def _put_sized(out, value):
    out.put_rice(value.bit_length(), 2)
    out.put_rice(value, value.bit_length())


def _mulaw_rank(code, kind):
    level = ~code & 0x7F
    if code & 0x80:
        return level
    return -level - 1 if kind == "mu-law" else -(level or 128)


class _Channel:
    def __init__(self, version, blocks_in_mean):
        self.version, self.past, self.means = version, [0] * len(WEIGHTS), [0] * blocks_in_mean

    def _mean(self, shift):
        if not (count := len(self.means)):
            return 0
        if self.version == 1:
            return _truncated(sum(self.means), count)
        return _truncated(sum(self.means) + count // 2, count) >> shift

    def put_block(self, out, block, command, shift):
        mean, residuals = self._mean(shift), []
        for value in block:
            latest = self.past[: -len(WEIGHTS) - 1 : -1]
            if command == LINEAR:
                total = sum(w * (x - mean) for w, x in zip(WEIGHTS, latest, strict=True))
                guess = mean + (total + 32 * (self.version - 1) >> 5)
            else:
                guess = sum(w * x for w, x in zip(DIFFERENCES[command], latest, strict=False))
            residuals.append(value - (guess if command else mean))
            self.past.append(value)
        if self.version == 1:
            self.means = [*self.means, _truncated(sum(block), len(block))][1:]
        else:
            rounded = _truncated(sum(block) + len(block) // 2, len(block))
            self.means = [*self.means, rounded << shift][1:]

        out.put_rice(command if any(block) else ZEROS, 2)
        if not any(block):
            return
        low_bits = (sum(map(abs, residuals)) // len(block)).bit_length()
        out.put_rice(low_bits, 3)
        if command == LINEAR:
            out.put_rice(len(WEIGHTS), 2)
            for weight in WEIGHTS:
                out.put_signed_rice(weight, 6)
        for residual in residuals:
            out.put_signed_rice(residual, low_bits + 1)


def shorten_stream(values, kind="pcm", version=2, blocks_in_mean=4, shift=0, block_size=32):
    """`values` is (channels, samples): what shorten predicts, after any shift."""
    out = BitWriter()
    for setting in (TYPES[kind], len(values), block_size, len(WEIGHTS), blocks_in_mean, 0):
        _put_sized(out, setting)
    if shift:
        out.put_rice(SET_SHIFT, 2)
        out.put_rice(shift, 2)
    channels = [_Channel(version, blocks_in_mean) for _ in values]
    commands = itertools.cycle([0, 1, 2, 3, LINEAR])
    for start in range(0, values.shape[1], block_size):
        blocks = values[:, start : start + block_size].tolist()
        if len(blocks[0]) < block_size:
            out.put_rice(SET_BLOCK_SIZE, 2)
            _put_sized(out, len(blocks[0]))
        for channel, block in zip(channels, blocks, strict=True):
            channel.put_block(out, block, next(commands), shift)
    out.put_rice(QUIT, 2)
    return b"ajkg" + bytes([version]) + out.to_bytes(alignment=4)


def silent_shorten(block_size, blocks):
    out = BitWriter()
    for setting in (TYPES["pcm"], 1, block_size, 0, 0, 0):
        _put_sized(out, setting)
    for command in [ZEROS] * blocks + [QUIT]:
        out.put_rice(command, 2)
    return b"ajkg\2" + out.to_bytes(alignment=4)


def shorten_header(shape, kind, **more):
    is_pcm = kind == "pcm"
    return sphere_header(
        channel_count=shape[0],
        sample_count=shape[1],
        sample_rate=8000,
        sample_n_bytes=2 if is_pcm else 1,
        sample_byte_format="01" if is_pcm else "1",
        sample_coding=f"{'pcm' if is_pcm else 'ulaw'},embedded-shorten-v2.00",
        **more,
    )


def encode_shorten(stored, kind="pcm", shift=0, **how):
    """A SPHERE file. `stored` is (channels, samples) of int16, or of mu-law codes."""
    stored = stored.astype(int)
    values = stored >> shift if kind == "pcm" else np.vectorize(_mulaw_rank)(stored, kind)
    header = shorten_header(stored.shape, kind, sample_checksum=int(stored.sum() % 65536))
    return header + shorten_stream(values, kind, shift=shift, **how)
