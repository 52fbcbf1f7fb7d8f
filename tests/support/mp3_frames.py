"""MP3 frames with chosen side information, for what no encoder at hand writes.

Any bits are valid Huffman codes, so the spectra are random ones.
"""

import dataclasses
import random
from dataclasses import dataclass

from support.bit_writer import BitWriter

RATES = (44100, 48000, 32000, 22050, 24000, 16000, 11025, 12000, 8000)
STEREO, JOINT, DUAL, MONO = range(4)
INTENSITY, MID_SIDE = 1, 2
_TABLES = [number for number in range(32) if number not in (4, 14)]
# For the greatest values of a table with linbits not to drown the other granules.
_ATTENUATION = [0] * 16 + [0, 0, 2, 5, 12, 22, 32, 48, 5, 8, 12, 17, 22, 27, 37, 48]


@dataclass
class Granule:
    """One channel's. Fields have the standard's names."""

    bits: str = ""  # Scale factors and Huffman codes.
    big_values: int = 0
    global_gain: int = 170
    scalefac_compress: int = 0
    block_type: int = 0
    mixed_block: int = 0
    table_select: tuple = (0, 0, 0)
    subblock_gain: tuple = (0, 0, 0)
    region_counts: tuple = (7, 4)
    preflag: int = 0
    scalefac_scale: int = 0
    count1table_select: int = 0

    def write_side_info(self, out, is_mpeg1):
        out.put(len(self.bits), 12)
        out.put(self.big_values, 9)
        out.put(self.global_gain, 8)
        out.put(self.scalefac_compress, 4 if is_mpeg1 else 9)
        out.put(self.block_type > 0, 1)
        if self.block_type:
            out.put(self.block_type << 1 | self.mixed_block, 3)
        for table in self.table_select[: 2 if self.block_type else 3]:
            out.put(table, 5)
        for gain in self.subblock_gain if self.block_type else ():
            out.put(gain, 3)
        if not self.block_type:
            out.put(self.region_counts[0] << 3 | self.region_counts[1], 7)
        out.put(self.preflag, int(is_mpeg1))
        out.put(self.scalefac_scale << 1 | self.count1table_select, 2)


def random_granule(rng, is_mpeg1=True, bits=None, **fields):
    # Too few bits for all lines, or too many: decoders differ where they end in the last four.
    bits = bits or rng.choice((400, 1440))
    tables = tuple(rng.choices(_TABLES, k=3))
    granule = Granule(
        format(rng.getrandbits(bits), f"0{bits}b"),
        big_values=rng.randrange(bits // 48),
        global_gain=175 - max(_ATTENUATION[table] for table in tables),
        scalefac_compress=rng.randrange(16 if is_mpeg1 else 512),
        table_select=tables,
        subblock_gain=tuple(rng.choices(range(8), k=3)),
        region_counts=(rng.randrange(8), rng.randrange(8)),
        preflag=rng.randrange(2),
        scalefac_scale=rng.randrange(2),
        count1table_select=rng.randrange(2),
    )
    return dataclasses.replace(granule, **fields)


def write_frames(frames, rate=44100, mode=MONO, extension=0, free_size=0, crc=False, scfsi=0):
    """Each frame is a list of its granules. They start as far back in the reservoir as they can."""
    version, rate_code = (3, 2, 0)[RATES.index(rate) // 3], RATES.index(rate) % 3
    is_mpeg1, channels = version == 3, 1 if mode == MONO else 2
    size = free_size or (144 * 256000 if is_mpeg1 else 72 * 144000) // rate
    starts, reservoir, used = [], bytearray(), 0
    for number, granules in enumerate(frames):
        padding, out = number % 3 == 1, BitWriter()
        out.put(0xFFE2 | version << 3 | (not crc), 16)
        out.put((0 if free_size else 0xD0) | rate_code << 2 | padding << 1, 8)
        out.put(mode << 6 | extension << 4, 8)
        out.put(0, 16 * crc)
        used = max(used, len(reservoir) - (511 if is_mpeg1 else 255))
        out.put(len(reservoir) - used, 9 if is_mpeg1 else 8)
        out.put(0, (5, 3)[channels - 1] if is_mpeg1 else channels)
        is_long = all(granule.block_type != 2 for granule in granules)
        out.put(0x11 * scfsi * is_long, 4 * channels * is_mpeg1)
        for granule in granules:
            granule.write_side_info(out, is_mpeg1)
        start = out.to_bytes()
        starts.append((start, len(reservoir), len(reservoir) + size + padding - len(start)))
        reservoir += bytes(size + padding - len(start))
        data = BitWriter()
        data.parts = ["0" * 8, *(granule.bits for granule in granules)]
        main_data = data.to_bytes()[1:]
        assert used + len(main_data) <= len(reservoir)
        reservoir[used : used + len(main_data)] = main_data
        used += len(main_data)
    return b"".join(start + reservoir[first:last] for start, first, last in starts)


def random_stream(rate=44100, mode=MONO, extension=0, frames=24, seed=0, **how):
    """With every kind of block, in an order that the standard allows."""
    rng, is_mpeg1 = random.Random(seed), rate >= 32000
    block_type, mixed, granules = 0, 0, []
    for _ in range(frames * (1 + is_mpeg1)):
        block_type = rng.choice((2, 3) if block_type in (1, 2) else (0, 0, 1))
        if block_type == 1:
            mixed = rng.randrange(2) if rate > 8000 else 0
        block = {"block_type": block_type, "mixed_block": mixed}
        granules.append(random_granule(rng, is_mpeg1, **block))
        if mode != MONO:
            bits = rng.randrange(180, 400) if extension & INTENSITY else None
            granules.append(random_granule(rng, is_mpeg1, bits, **block))
    count = len(granules) // frames
    in_frames = [granules[first : first + count] for first in range(0, len(granules), count)]
    return write_frames(in_frames, rate, mode, extension, **how)
