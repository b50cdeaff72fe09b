"""CRC-32C, which the standard library lacks, of many short rows at once."""

import functools

import numpy as np

from .._protocol import NDArray

_BLOCK = 256


@functools.cache
def _tables() -> NDArray:
    """Returns what each byte adds to the remainder from each place of a block."""
    tables = np.empty((_BLOCK, 256), np.uint32)
    last: NDArray = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        last = last >> 1 ^ (last & 1) * np.uint32(0x82F63B78)
    tables[-1] = last
    for place in range(_BLOCK - 1, 0, -1):
        tables[place - 1] = tables[place] >> 8 ^ last[tables[place] & 0xFF]
    return tables


def crc32c(rows: NDArray) -> NDArray:
    """Returns the checksum of each row of a matrix of bytes."""
    remainders = np.full(len(rows), 0xFFFFFFFF, np.uint32)
    for start in range(0, rows.shape[1], _BLOCK):
        block = rows[:, start : start + _BLOCK].copy()
        length = block.shape[1]
        block[:, :4] ^= remainders.view(np.uint8).reshape(-1, 4)[:, :length]
        terms = _tables().take(block + np.arange((_BLOCK - length) * 256, _BLOCK * 256, 256))
        remainders = np.bitwise_xor.reduce(terms, axis=1) ^ (remainders >> 8 * length if length < 4 else 0)
    return ~remainders
