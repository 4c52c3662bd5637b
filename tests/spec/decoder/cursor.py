"""The integers that every page of the specification uses."""


def signed(bits, width):
    """Reads `width` bytes' worth of bits as two's complement."""
    return bits - (bits >> (8 * width - 1) << 8 * width)


def bits_at(data, position, count):
    """Reads from a stream of bits, lowest first."""
    window = data[position // 8 : (position + count + 7) // 8]
    return int.from_bytes(window, "little") >> position % 8 & (1 << count) - 1


class Cursor:
    def __init__(self, data):
        self.data = data
        self.position = 0

    def done(self):
        return self.position == len(self.data)

    def take(self, size):
        assert self.position + size <= len(self.data), "the bytes end too soon"
        self.position += size
        return self.data[self.position - size : self.position]

    def rest(self):
        return self.take(len(self.data) - self.position)

    def sized(self):
        """A varint size, and that many bytes."""
        return self.take(self.varint())

    def uint(self, width=1):
        return int.from_bytes(self.take(width), "little")

    def flagged(self):
        """A byte's high bit, and its low 7."""
        return divmod(self.uint(), 128)

    def varint(self):
        more, low = self.flagged()
        return low | self.varint() << 7 if more else low

    def zigzag(self):
        coded = self.varint()
        return coded >> 1 ^ -(coded & 1)
