"""spec/text-index.md."""

import unicodedata
from itertools import accumulate

from . import numbers
from .cursor import Cursor, bits_at

GROUP = 128
ALONE = [
    (0x3005, 0x3007),
    (0x3021, 0x30FF),
    (0x31F0, 0x31FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x1AFF0, 0x1B16F),
    (0x20000, 0x3FFFF),
]


def tokens(data):
    text = data.decode(errors="replace")  # The replacement separates, as a space does.
    while text != (folded := "".join(unicodedata.normalize("NFKD", c.casefold()) for c in text)):
        text = folded
    text = "".join(map(spaced, unicodedata.normalize("NFC", text)))
    return [token.encode() for token in text.split()]


def spaced(point):
    if unicodedata.category(point)[0] not in "LMN":
        return " "
    return f" {point} " if any(low <= ord(point) <= high for low, high in ALONE) else point


def read(file, index, row_count):
    """The length of each row, and for each term the positions in each of its rows."""
    root, region = Cursor(index.root), file.region(index.region)
    version, _unicode = root.uint(), root.sized()
    assert version == 1
    present, total, width = root.varint(), root.varint(), root.uint()
    lengths = numbers.decode(region.next(root.varint()), row_count, width)
    terms = {}
    while not root.done():
        key, frequent_size, size = root.sized(), root.varint(), root.varint()
        start = region.position
        region.position += frequent_size
        page = dict(read_page(Cursor(region.next(size)), file, start, lengths))
        assert all(term < key for term in terms) and key <= min(page)
        terms |= page
    assert region.done() and list(terms) == sorted(terms)
    assert (present, total) == (row_count - len(terms.get(b"", [])), sum(lengths))
    return lengths, terms


def read_page(cursor, file, frequent_start, lengths):
    term, number = b"", 0
    while not cursor.done():
        shared, added = [
            half if half < 15 else cursor.varint() for half in divmod(cursor.uint(), 16)
        ]
        assert number % 16 or shared == 0
        term, number = term[:shared] + cursor.take(added), number + 1
        count, sections = cursor.varint(), cursor.sized()
        if not sections:
            offset, sizes = frequent_start + cursor.varint(), [cursor.varint() for _ in range(3)]
            sections = b"".join(map(file.block, accumulate(sizes, initial=offset), sizes))
        yield term, read_sections(Cursor(sections), count, lengths)


def packed(cursor, count, width):
    data = cursor.take((count * width + 7) // 8)
    return [bits_at(data, i * width, width) for i in range(count)]


def read_sections(cursor, count, lengths):
    is_long = count > GROUP
    if is_long and cursor.uint() == 1:
        bitmap = cursor.take((len(lengths) + 63) // 64 * 8)
        rows = [row for row in range(len(lengths)) if bits_at(bitmap, row, 1)]
    else:
        rows = read_rows(cursor, count)
    assert len(rows) == count
    groups = [rows[start : start + GROUP] for start in range(0, count, GROUP)]
    frequencies = [read_frequencies(cursor, [lengths[r] for r in g], is_long) for g in groups]
    positions = [found for group in frequencies for found in read_positions(cursor, group)]
    assert cursor.done()
    return dict(zip(rows, positions, strict=True))


def read_rows(cursor, count):
    rows, following = [], 0
    while size := min(GROUP, count - len(rows)):
        last = following + cursor.varint()
        for gap in packed(cursor, size - 1, cursor.uint()) if size > 1 else []:
            rows.append(following + gap)
            following = rows[-1] + 1
        rows.append(last)
        following = last + 1
    return rows


def read_frequencies(cursor, lengths, is_long):
    frequencies = [stored + 1 for stored in packed(cursor, len(lengths), cursor.uint())]
    if is_long:
        steps = [cursor.varint() for _ in range(2 * cursor.uint())]
        impacts = list(zip(accumulate(steps[::2]), accumulate(steps[1::2]), strict=True))
        for frequency, length in zip(frequencies, lengths, strict=True):
            assert any(most >= frequency and least <= max(length, 1) for most, least in impacts)
    return frequencies


def read_positions(cursor, frequencies):
    base, total = cursor.varint(), sum(frequencies)
    stored = iter(packed(cursor, total, cursor.uint() if total > 1 else 0))
    for frequency in frequencies:
        positions = [base + next(stored)]
        for _ in range(frequency - 1):
            positions.append(positions[-1] + 1 + next(stored))
        yield positions
