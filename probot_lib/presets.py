"""The [model] settings that each `preset` starts from. See docs/models.md."""

from typing import Any

_PLAIN_NETWORK = {
    "head": "mixture",
    "components": 5,
    "activation": "relu",
    "shortcuts": False,
    "mean_first": False,
    "optimiser": "adam",
    "schedule": "constant",
    "weight_decay": 0.0,
    "weight_average": False,
    "balance": 0.0,
    "outlier_share": 0.0,
    "early_stop": "never",
    "restore_best": False,
    "widen": False,
    "recalibrate": "never",
}
PRESETS: dict[str, dict[str, Any]] = {
    "probot": _PLAIN_NETWORK
    | {
        "scaling": "standard",
        "covariance": "diagonal",
        "hidden": [64, 128, 64],
        "members": 1,
        "learning_rate": 0.01,
        "batch_size": 1024,
        "epochs": 100,
    },
    "ocean-colour": _PLAIN_NETWORK
    | {
        "scaling": "robust-log",
        "covariance": "full",
        "variance_floor": 1e-3,
        "hidden": [100] * 5,
        "members": 10,
        "bagging": 0.75,
        "l2": 1e-3,
        "learning_rate": 1e-3,
        "batch_size": 128,
        "steps": 10_000,
    },
}
