import doctest
from importlib import import_module

import pytest

from probot_lib.system.source import PACKAGE

WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if b" >>> " in path.read_bytes()
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_docstrings_hold(name):
    results = doctest.testmod(import_module(name))
    assert results.attempted and not results.failed
