"""Bits, the highest first, for the encoders that the tests use."""


class BitWriter:
    def __init__(self):
        self.parts = []

    def put(self, value, width):
        """A negative value is written in two's complement."""
        if width:
            self.parts.append(format(int(value) % (1 << width), f"0{width}b"))

    def put_rice(self, value, low_bits):
        self.parts.append("0" * (value >> low_bits) + "1")
        self.put(value, low_bits)

    def put_signed_rice(self, value, low_bits):
        self.put_rice(2 * value if value >= 0 else -2 * value - 1, low_bits)

    def to_bytes(self, alignment=1):
        bits = "".join(self.parts)
        bits += "0" * (-len(bits) % (8 * alignment))
        return int(bits, 2).to_bytes(len(bits) // 8, "big")
