"""A FLAC encoder that does as it is told, to reach the parts of RFC 9639 that real ones avoid."""

import struct
from typing import NamedTuple

from support.bit_writer import BitWriter

FIXED_WEIGHTS = ((), (1,), (2, -1), (3, -3, 1), (4, -6, 4, -1))
STEREO_CODES = {"left-side": 8, "side-right": 9, "mid-side": 10}


class SubframeStyle(NamedTuple):
    kind: str = "fixed"  # Or "verbatim" or "linear". Equal samples are always "constant".
    weights: tuple = FIXED_WEIGHTS[2]
    shift: int = 0
    partition_order: int = 0
    escaped: bool = False
    too_narrow: int = 0  # Bits by which the Rice parameter falls short, for long codes.


def crc(data, polynomial, width):
    value = 0
    for byte in data:
        value ^= byte << (width - 8)
        for _ in range(8):
            value = value << 1 ^ (polynomial if value >> (width - 1) else 0)
    return value.to_bytes(width // 8, "big")


def _put_residuals(out, samples, style):
    order = len(style.weights)
    residuals = [
        samples[i]
        - (sum(w * samples[i - 1 - j] for j, w in enumerate(style.weights)) >> style.shift)
        for i in range(order, len(samples))
    ]
    partition_order = style.partition_order
    while len(samples) % (1 << partition_order) or len(samples) >> partition_order < order:
        partition_order -= 1
    has_wide_parameters = max(map(abs, residuals), default=0) >= 1 << 14
    out.put(has_wide_parameters, 2)
    out.put(partition_order, 4)
    length = len(samples) >> partition_order
    for end in range(length - order, len(residuals) + 1, length):
        part = residuals[max(end - length, 0) : end]
        if style.escaped:
            width = max((value.bit_length() + 1 for value in part if value), default=0)
            out.put(-1, 4 + has_wide_parameters)
            out.put(width, 5)
            for value in part:
                out.put(value, width)
        else:
            mean = sum(map(abs, part)) // max(len(part), 1)
            parameter = max(mean.bit_length() - style.too_narrow, 0)
            out.put(parameter, 4 + has_wide_parameters)
            for value in part:
                out.put_signed_rice(value, parameter)


def _put_subframe(out, samples, bits, style):
    order, kind = len(style.weights), style.kind
    if len(set(samples)) == 1:
        kind = "constant"
    elif len(samples) <= order:  # RFC 9639 wants a block to be longer than its predictor.
        kind = "verbatim"
    out.put({"constant": 0, "verbatim": 1, "fixed": 8 + order, "linear": 31 + order}[kind], 7)
    wasted = min(((value & -value).bit_length() - 1 for value in samples if value), default=0)
    out.put(wasted > 0, 1)
    if wasted:
        out.put_rice(wasted - 1, 0)
    samples = [value >> wasted for value in samples]
    for value in samples[: {"constant": 1, "verbatim": len(samples)}.get(kind, order)]:
        out.put(value, bits - wasted)
    if kind == "linear":
        out.put(15 - 1, 4)
        out.put(style.shift, 5)
        for weight in style.weights:
            out.put(weight, 15)
    if kind in ("fixed", "linear"):
        _put_residuals(out, samples, style)


def _frame(block, number, rate, bits, style, stereo, counts_samples):
    rows, depths = block.tolist(), [bits] * len(block)
    if stereo:
        side, mid = (block[0] - block[1]).tolist(), ((block[0] + block[1]) >> 1).tolist()
        pairs = {"left-side": [rows[0], side], "side-right": [side, rows[1]]}
        rows = pairs.get(stereo, [mid, side])
        depths[stereo != "side-right"] += 1
    layout = STEREO_CODES.get(stereo, len(block) - 1)
    header = bytes([0xFF, 0xF8 + counts_samples, 0x7D, layout << 4])
    header += chr(number).encode(errors="surrogatepass")
    header += struct.pack(">HH", block.shape[1] - 1, rate)
    out = BitWriter()
    for row, depth in zip(rows, depths, strict=True):
        _put_subframe(out, row, depth, style)
    frame = header + crc(header, 0x107, 8) + out.to_bytes()
    return frame + crc(frame, 0x18005, 16)


def flac_parts(samples, bits=16, sizes=(64,), style=None, stereo=None, rate=8000):
    """The header, then each frame. `samples` is (channels, samples); `sizes` repeat in turn."""
    samples, style = samples.astype(int), style or SubframeStyle()
    length, varies = samples.shape[1], len(sizes) > 1
    packed = rate << 44 | (len(samples) - 1) << 41 | (bits - 1) << 36 | length
    parts = [b"fLaC\x80\0\0\x22" + struct.pack(">HH6xQ16x", min(sizes), max(sizes), packed)]
    start = 0
    while start < length:
        count = len(parts) - 1
        block = samples[:, start : start + sizes[count % len(sizes)]]
        parts.append(_frame(block, start if varies else count, rate, bits, style, stereo, varies))
        start += block.shape[1]
    return parts


def encode_flac(samples, **how):
    return b"".join(flac_parts(samples, **how))


def with_stated_length(flac, length):
    return flac[:21] + ((flac[21] & 0xF0) << 32 | length).to_bytes(5, "big") + flac[26:]
