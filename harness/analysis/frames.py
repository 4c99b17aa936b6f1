"""Looping over DataFrames. The stubs of pandas type each cell as a union of every scalar."""

from collections.abc import Iterator
from typing import Any

import pandas as pd


def rows_of(frame: pd.DataFrame) -> Iterator[Any]:
    return iter(frame.itertuples(index=False))


def grouped(frame: pd.DataFrame, *keys: str) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Each tuple of keys with its rows, in order of first appearance."""
    return iter(frame.groupby(list(keys), sort=False, dropna=False, observed=True))
