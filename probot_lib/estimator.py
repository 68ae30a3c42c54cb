"""ProBot as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from probot_lib.columns.matching import Array, Table
from probot_lib.errors import ProBotError
from probot_lib.fitting import fit
from probot_lib.predictive.prediction import Prediction

_VECTOR_ROWS = 64


class ProBotRegressor(RegressorMixin, BaseEstimator):
    """A calibrated mixture density network for pipelines, cross-validation and searches.

    Inputs may have gaps, and in a DataFrame text categories; some of several targets may be NaN.
    A parameter left at `None` is chosen from the data.

    Args:
        components, members, hidden, epochs, preset, bounds, log, missing, categories: As in `pb.fit`. The
            columns of arrays are named x0, x1, … and y0, y1, …, or x and y if there is only one.
        settings: Any other keywords of `pb.fit`.
        random_state: The seed.

    Attributes:
        model_: The fitted `Model`, to save or recalibrate.
    """

    def __init__(
        self,
        *,
        components: int | None = None,
        members: int | None = None,
        hidden: Sequence[int] | None = None,
        epochs: int | None = None,
        preset: str | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        log: Sequence[str] | None = None,
        missing: Mapping[str, float | list[float]] | None = None,
        categories: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.components = components
        self.members = members
        self.hidden = hidden
        self.epochs = epochs
        self.preset = preset
        self.bounds = bounds
        self.log = log
        self.missing = missing
        self.categories = categories
        self.settings = settings
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self, X: Table, y: Table, *, weights: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Train, holding out some of the rows for validation and calibration.

        Args:
            weights: How much each row counts. It is not named `sample_weight`, which promises the very
                result of repeating rows: copies of a row would fall on both sides of the hold-out.
            groups: Labels of rows that must stay on one side of it.
        """
        if y is None:
            raise ProBotError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        inputs = self._inputs(X, reset=True)
        targets = check_array(
            y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y"
        )
        check_consistent_length(inputs, targets)
        self._one_flat_target = targets.ndim == 1
        named = y if isinstance(y, pd.DataFrame | pd.Series) else targets
        self.model_ = fit(
            inputs, named, seed=self._seed(), weights=weights, groups=groups, **self._settings()
        )
        return self

    def predict(self, X: Table, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the predictive mean, shaped like the `y` of `fit`, and on request its standard deviation."""
        prediction = self.predict_distribution(X)
        mean, sd = (
            values[:, 0] if self._one_flat_target else values for values in (prediction.mean, prediction.sd)
        )
        return (mean, sd) if return_std else mean

    def predict_distribution(self, X: Table) -> Prediction:
        """Return the full prediction: quantiles, densities, draws, and the input of every diagnostic."""
        check_is_fitted(self, "model_")
        inputs = self._inputs(X, reset=False)
        # Rows past the last whole vector of the processor round differently in single precision, and
        # scikit-learn expects a row's answer not to depend on its company. So fill the vector up.
        rows = np.resize(np.arange(len(inputs)), len(inputs) + -len(inputs) % _VECTOR_ROWS)
        return self.model_.predict(inputs.take(rows, axis=0))[: len(inputs)]

    def _inputs(self, X: Table, *, reset: bool) -> Table:
        """Keep a DataFrame's names and text; anything else becomes an array of numbers."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return (
                X
                if hasattr(self, "feature_names_in_") and X.columns.inferred_type == "string"
                else X.to_numpy()
            )
        return validate_data(
            self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=1 + reset
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _settings(self) -> dict[str, Any]:
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        given.pop("random_state", None)
        return {**given.pop("settings", {}), **given}
