"""Options that list columns."""

import csv
from typing import Annotated

from cyclopts import Parameter

Names = Annotated[list[str] | None, Parameter(json_list=False)]


def split_names(lists: list[str] | None) -> list[str] | None:
    """Split at commas; a name that holds one goes in double quotes.

    >>> split_names(['a, "b, c",', "d"])
    ['a', 'b, c', 'd']
    """
    if lists is None:
        return None
    return [
        name.strip()
        for text in lists
        for name in next(csv.reader([text], skipinitialspace=True))
        if name.strip()
    ]
