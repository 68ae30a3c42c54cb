"""Give each call noise of its own, whichever generator the simulator draws from."""

import random
import sys
from collections.abc import Iterable
from types import ModuleType

import numpy as np

from probot_lib.simulators.calls import STREAMS, Call, noise_seed

AnyGenerator = np.random.Generator | np.random.RandomState | random.Random


def generators_in(modules: Iterable[ModuleType]) -> list[AnyGenerator]:
    """Find generators that modules keep as globals. Left alone, they would repeat in every worker."""
    return [value for module in modules for value in vars(module).values() if isinstance(value, AnyGenerator)]


def seed_import() -> None:
    """Make what a module draws as it is imported, such as a fixed random matrix, the same in every worker."""
    np.random.seed(0)
    random.seed(0)


def seed_call(seed: int, call: Call, kept: list[AnyGenerator]) -> np.random.Generator:
    """Reseed the global generators and the `kept` ones, and return the call's own."""
    own, numpy_global, python_global, *others = (
        noise_seed(seed, call).generate_state(4 * (3 + len(kept))).reshape(-1, 4)
    )
    np.random.seed(numpy_global)
    random.seed(python_global.tobytes())
    for generator, words in zip(kept, others, strict=True):
        _reseed(generator, words)
    if torch := sys.modules.get("torch"):
        # Torch keeps 32 bits of a seed, so hashed seeds would collide within 1e5 calls. Counted ones cannot.
        offset = int(np.random.SeedSequence(seed).generate_state(1)[0])
        torch.manual_seed(offset + call.start * len(STREAMS) + STREAMS.index(call.stream))
    return np.random.default_rng(own)


def _reseed(generator: AnyGenerator, words: np.ndarray) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(words).state
    elif isinstance(generator, np.random.RandomState):
        generator.seed(words)
    else:
        generator.seed(words.tobytes())
