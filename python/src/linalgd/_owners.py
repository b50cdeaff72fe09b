"""Which replica owns a key or a shard. Go's client/internal/balance must choose the same, so nothing here may change."""

import hashlib
from collections.abc import Sequence


def hash64(text: bytes) -> int:
    return int.from_bytes(hashlib.sha256(text).digest()[:8], "little")


def weight(key: int, address: int) -> int:
    """Orders the replicas for a key, greatest first, given the hashes of both. That is rendezvous hashing."""
    x = key ^ address
    for _ in range(3):
        x = (x ^ x >> 32) * 0x9E3779B97F4A7C15 % 2**64
    return x


def place(shards: Sequence[tuple[int, int]], addresses: Sequence[int], usable: Sequence[int]) -> list[int]:
    """Returns the index of each shard's owner, which is one of `usable`. A shard is a key and a size.

    A shard passes over a replica that it would take past 1.2 times an even share. Shards are first placed as if
    all replicas were usable, so that when one fails only its own shards move.
    """
    owners, loads, total = [-1] * len(shards), [0] * len(addresses), sum(size for _, size in shards)
    order = sorted(range(len(shards)), key=lambda i: (-shards[i][1], shards[i][0]))
    for members in (range(len(addresses)), usable):
        limit = total * 6 // 5 // len(members)
        for i in order:
            if owners[i] not in members:
                key, size = shards[i]
                *_, owners[i] = min((max(loads[m] + size - limit, 0), -weight(key, addresses[m]), m) for m in members)
                loads[owners[i]] += size
    return owners
