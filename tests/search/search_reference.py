"""A plain matcher and scorer, written from docs/search.md, and random texts and queries for it.

A query is a tuple: ("phrase", words), ("prefix", words), ("and" | "or", queries), ("not", query).
A row is None, or a list of strings, each a list of tokens.
"""

import math
import unicodedata
from collections import Counter

K1, B = 1.2, 0.75
WORDS = [
    *["a", "the", "log", "logs", "login", "err", "error", "10", "7", "x1"],
    *["exactly8", "exactly89", "connection", "connections", "z" * 70],
    *["straße", "café", "σοφός", "東", "京", "の", "한국"],
    *(f"w{i}" for i in range(150)),
]
WEIGHTS = [1 / (rank + 1) ** 1.2 for rank in range(len(WORDS))]
SEPARATORS = [" ", " ", " ", ", ", "-", "/", "\n", "_", "—", "\u3000"]


def is_ideograph_or_kana(char):
    return unicodedata.name(char, "").startswith(("CJK", "HIRAGANA", "KATAKANA"))


def tokens(text):
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    spaced = (
        " "
        if unicodedata.category(char)[0] not in "LMN"
        else f" {char} "
        if is_ideograph_or_kana(char)
        else char
        for char in folded
    )
    return "".join(spaced).split()


def tokenized(value):
    if value is None:
        return None
    strings = value if isinstance(value, list) else [value]
    return [tokens(string) for string in strings if string is not None]


class Column:
    def __init__(self, values):
        self.rows = [tokenized(value) for value in values]
        present = [row for row in self.rows if row is not None]
        self.count = len(present)
        self.lengths = [sum(map(len, row or [])) for row in self.rows]
        self.mean_length = sum(self.lengths) / max(self.count, 1)
        self.words = [{word for string in row or [] for word in string} for row in self.rows]
        self.rows_with = Counter(word for words in self.words for word in words)

    def idf(self, word):
        n = self.rows_with[word]
        return math.log(1 + (self.count - n + 0.5) / (n + 0.5))

    def score(self, row, kind, words):
        """None if the row does not match."""
        *head, last = words
        if not self.words[row].issuperset(head if kind == "prefix" else words):
            return None
        frequency = sum(
            (token.startswith(last) if kind == "prefix" else token == last)
            and string[max(end - len(head), 0) : end] == head
            for string in self.rows[row] or []
            for end, token in enumerate(string)
        )
        if frequency == 0 or kind == "prefix":
            return 1.0 if frequency else None
        norm = K1 * (1 - B + B * self.lengths[row] / self.mean_length)
        return sum(map(self.idf, words)) * frequency * (K1 + 1) / (frequency + norm)


def score_row(columns, row, query):
    kind, parts = query
    if kind == "not":
        return 0.0 if score_row(columns, row, parts) is None else None
    if kind in ("and", "or"):
        scores = [score_row(columns, row, part) for part in parts]
    else:
        scores = [column.score(row, kind, parts) for column in columns]
    found = [score for score in scores if score is not None]
    return sum(found) if found and (kind != "and" or len(found) == len(scores)) else None


def scores(columns, query):
    """The score of each matching row, by row number."""
    found = {}
    for row in range(len(columns[0].rows)):
        if any(column.rows[row] is not None for column in columns):
            score = score_row(columns, row, query)
            if score is not None:
                found[row] = score
    return found


def random_text(rng):
    length = rng.choice([0, 1, 2, 3, 3, 5, 5, 8, 40])
    spell = [str, str, str.upper, lambda word: unicodedata.normalize("NFD", word)]
    words = rng.choices(WORDS, WEIGHTS, k=length)
    return "".join(rng.choice(spell)(word) + rng.choice(SEPARATORS) for word in words)[:-1]


def random_query(rng, depth=0):
    kind = rng.choice(["word"] * (2 + 2 * depth) + ["phrase", "prefix", "and", "or", "or", "not"])
    if kind == "not":
        return kind, random_query(rng, depth + 1)
    if kind in ("and", "or"):
        return kind, [random_query(rng, depth + 1) for _ in range(rng.choice([2, 2, 3]))]
    count = {"word": 1, "phrase": rng.choice([2, 2, 3]), "prefix": rng.choice([1, 1, 2])}[kind]
    weights = WEIGHTS if count > 1 else [weight**0.6 for weight in WEIGHTS]
    words = tokens(" ".join(rng.choices(WORDS, weights, k=count)))
    if kind == "prefix":
        return kind, [*words[:-1], words[-1][: rng.randint(1, 8)]]
    return "phrase", words


def spell(rng, query):
    kind, parts = query
    if kind == "not":
        return f"({rng.choice(['-', 'NOT '])}{spell(rng, parts)})"
    if kind in ("and", "or"):
        operator = " OR " if kind == "or" else rng.choice([" ", " AND "])
        return f"({operator.join(spell(rng, part) for part in parts)})"
    if kind == "prefix":
        return ".".join(parts) + "*"
    return rng.choice([":".join(parts), '"' + " ".join(parts) + '"'])
