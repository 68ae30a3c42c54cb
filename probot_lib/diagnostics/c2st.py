"""The classifier two-sample test, as the benchmark of Lueckmann et al. (2021) scores posteriors."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.neural_network import MLPClassifier

from probot_lib.arguments import check_whole
from probot_lib.columns.matching import Array, Table, as_frame, as_matrix, match
from probot_lib.errors import ProBotError

_FEWEST_DRAWS = 5


def c2st(reference: Table, draws: Table, *, seed: int = 0, folds: int = 5) -> float:
    """How often a classifier tells two samples apart: 0.5 if they are alike, 1 if they never overlap.

    Args:
        reference: (S, D) draws of the right distribution. Both samples are standardised by them.
        draws: (S, D), or (S, 1, D) as `sample` gives for one row. The larger sample is thinned at random
            to the size of the smaller, since otherwise a constant guess would beat 0.5.
        folds: Of the cross-validation. 1 stands for a single 80/20 split.
    """
    check_whole(folds, 1, "number of folds")
    first, second = _samples(reference, draws, max(folds, _FEWEST_DRAWS))
    count, rng = min(len(first), len(second)), np.random.default_rng(seed)
    both = np.vstack([each[np.sort(rng.permutation(len(each))[:count])] for each in (first, second)])
    scale = np.where(np.ptp(first, axis=0) > 0, first.std(0, ddof=1), 1)
    classifier = MLPClassifier((10 * both.shape[1],) * 2, max_iter=10_000, random_state=seed)
    splits = (
        StratifiedKFold(folds, shuffle=True, random_state=seed)
        if folds > 1
        else StratifiedShuffleSplit(1, test_size=0.2, random_state=seed)
    )
    labels = np.repeat([0, 1], count)
    standardised = ((both - first.mean(0)) / scale).astype(np.float32)  # trains twice as fast
    return float(cross_val_score(classifier, standardised, labels, cv=splits).mean())


def _samples(reference: Table, draws: Table, fewest: int) -> list[Array]:
    reference, draws = (
        np.asarray(each)[:, 0] if np.shape(each)[1:-1] == (1,) else each for each in (reference, draws)
    )
    frame = as_frame(reference, "y")
    draws = draws if isinstance(reference, pd.DataFrame | Mapping) else as_frame(draws, "y").to_numpy()
    samples = [as_matrix(frame), as_matrix(match(draws, list(frame)))]
    if not all(len(each) >= fewest and np.isfinite(each).all() for each in samples):
        raise ProBotError(f"C2ST needs two samples of at least {fewest} draws each, all finite numbers.")
    return samples
