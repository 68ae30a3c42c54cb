"""The suite runs on two workers of one thread each. Tests named on the command line need no worker."""

import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch is imported


def pytest_xdist_auto_num_workers(config):
    return 0 if config.args_source is pytest.Config.ArgsSource.ARGS else 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share fixtures, and so a worker. The longest folder starts first."""
    items.sort(key=lambda item: item.path.parent.name != "pipeline")
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture
def two_threads():
    """For tests of code that goes down to one thread and must come back."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
