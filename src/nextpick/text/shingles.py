"""A text as overlapping runs of characters, which work for Chinese as for English, and its MinHash signature."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from nextpick.core.compiling import compiled

PERMUTATIONS = 256
# Signatures from two versions of the library cannot be compared.
VERSION = RMinHash.ALGORITHM_VERSION
# Sizes are in letters, and a Chinese character counts as three.
SHINGLE = 12
_WIDE_FROM, _WIDE = 0x2E80, 3
_OPENING = 6000
_SENTENCE_ENDS = re.compile(r"[。！？；!?;\n]|\. ")
_NOT_LETTERS = re.compile(r"[^\w\n]+")
_BASE = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]


class Shingles(NamedTuple):
    """`counts` and `sizes` have each sentence's number of shingles and of letters."""

    hashes: Hashes
    sentences: Hashes
    counts: NDArray[np.int64]
    sizes: NDArray[np.int64]


def shingles(text: str) -> Shingles:
    """Case, spacing and punctuation make no difference. No shingle crosses the end of a sentence."""
    letters = _NOT_LETTERS.sub("", _SENTENCE_ENDS.sub("\n", text[:_OPENING]))
    plain = unicodedata.normalize("NFKC", f"{letters}\n").casefold()
    return Shingles(*_hash(np.frombuffer(plain.encode("utf-32-le"), np.uint32)))


def signature(hashes: Hashes) -> NDArray[np.uint8]:
    """The low byte of each minimum, which tells nearly as much (Li and König, "b-bit minwise hashing", 2010)."""
    rows = np.array([0, len(hashes)], np.uint64)
    (minima,) = RMinHash.digest_matrix_from_flat_token_hashes(hashes, rows, PERMUTATIONS, 0).to_rows()
    return np.array(minima, np.uint32).astype(np.uint8)


@compiled
def _hash(letters: NDArray[np.uint32]) -> tuple[Hashes, Hashes, NDArray[np.int64], NDArray[np.int64]]:
    hashes, sentences = np.empty(len(letters), np.uint64), np.empty(len(letters), np.uint64)
    counts, sizes = np.empty(len(letters), np.int64), np.empty(len(letters), np.int64)
    made, ended, count, size, whole = 0, 0, 0, 0, np.uint64(0)
    for start in range(len(letters)):
        if letters[start] == 10:
            if size:
                sentences[ended], counts[ended], sizes[ended] = whole, count, size
                ended, count, size, whole = ended + 1, 0, 0, np.uint64(0)
            continue
        run, width, end = np.uint64(0), 0, start
        while width < SHINGLE and letters[end] != 10:
            run = (run + letters[end]) * _BASE
            run ^= run >> np.uint64(32)
            width, end = width + (_WIDE if letters[end] >= _WIDE_FROM else 1), end + 1
        if width >= SHINGLE or not size:
            hashes[made] = run
            made, count = made + 1, count + 1
        whole = (whole + run) * _BASE
        size += _WIDE if letters[start] >= _WIDE_FROM else 1
    return hashes[:made], sentences[:ended], counts[:ended], sizes[:ended]
