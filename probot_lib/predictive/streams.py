"""Random generators from a seed. Those with a purpose are apart from each other and from the data's."""

import zlib

import numpy as np
import torch


def torch_generator(seed: int | None) -> torch.Generator:
    """A generator of its own, so that no global seed is read or changed."""
    return torch.Generator().manual_seed(int(np.random.default_rng(seed).integers(2**62)))


def stream(seed: int | None, purpose: str) -> np.random.Generator:
    """Return a generator that shares nothing with `default_rng(seed)`, which may have drawn the truths."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[zlib.crc32(purpose.encode())]))


def stream_seed(seed: int | None, purpose: str) -> int:
    return int(stream(seed, purpose).integers(2**62))


def torch_stream(seed: int | None, purpose: str) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(seed, purpose))
