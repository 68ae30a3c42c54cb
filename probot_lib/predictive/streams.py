"""Random streams for testing a prediction, apart from each other and from any that made the data."""

import zlib

import numpy as np
import torch


def stream(seed: int | None, purpose: str) -> np.random.Generator:
    """Return a generator that shares nothing with `default_rng(seed)`, which may have drawn the truths."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[zlib.crc32(purpose.encode())]))


def stream_seed(seed: int | None, purpose: str) -> int:
    return int(stream(seed, purpose).integers(2**62))


def torch_stream(seed: int | None, purpose: str) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(seed, purpose))
