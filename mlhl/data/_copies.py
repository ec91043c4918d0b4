"""Which rows are copies of each other, and so must stay on one side of every split."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mlhl.data._cells import Column, distinct, verbatim
from mlhl.data._columns.categories import MANY_VALUES
from mlhl.data._files.tables import in_memory
from mlhl.data._rows import canonical, group_codes, row_codes
from mlhl.data._sheet import Sheet
from mlhl.typing import Array, Table

#: A column can take only a few values if they have so many rows each, on average.
_ROWS_PER_VALUE, _ROWS_PER_TEXT = 4, 20
#: A row that has this count and this share is a usual one, such as a row of zeros.
_USUAL_ROWS, _USUAL_SHARE = 20, 0.005
#: With fewer distinct rows than this there is nothing to split.
_FEWEST_DISTINCT = 10
#: Copies may chain groups together up to this share of the rows.
_LONGEST_CHAIN = 0.1
_NOT_IN_KEY = r"[\p{P}\p{Z}\p{Cf}\s[:punct:]]+"


def row_groups(X: Table, groups: Array | None = None) -> Array:
    """Number the rows so that copies of a row, and rows of one group, have the same number.

    Texts are compared without their letter case, spaces and punctuation. Equal rows are no copies
    where the features take so few values that new rows will equal them too.

    Examples
    --------
    >>> row_groups(pd.DataFrame({"text": ["Log-in fails!", "Card lost", "login fails"]})).tolist()
    [0, 1, 0]
    """
    copies = copy_codes(X)
    if groups is None:
        return copies
    n, groups = len(copies), group_codes(groups, len(copies))
    n_groups = pd.Series(groups).groupby(copies).transform("nunique").to_numpy()
    longest = max(_LONGEST_CHAIN * n, 2 * int(np.bincount(groups).max()))
    # A row that many groups share would chain them all, so the most shared give way first.
    for most in (n, 8, 4, 2, 1):
        own = np.where(n_groups <= most, copies, n + np.arange(n))
        links = sparse.coo_matrix((np.ones(n), (own, 2 * n + groups)), (3 * n, 3 * n))
        joined = group_codes(connected_components(links, directed=False)[1][own], n)
        if np.bincount(joined).max() <= longest:
            break
    return joined


def copy_codes(X: Table) -> Array:
    """Number the rows from 0, with equal numbers for copies."""
    sheet, has_text = _with_keys(in_memory(X))
    values, n = canonical(sheet)[0], sheet.n_rows
    codes = row_codes(values)
    counts = np.bincount(codes)[codes]
    natural = (counts >= max(_USUAL_ROWS, _USUAL_SHARE * n)) & ~has_text
    if codes.max(initial=0) < _FEWEST_DISTINCT <= n / 2:
        natural[:] = True
    rows = np.flatnonzero((counts > 1) & ~natural & ~has_text)
    natural[_expected_to_repeat(values, rows)] = True
    return group_codes(np.where(natural, n + np.arange(n), codes), n)


def _with_keys(sheet: Sheet) -> tuple[Sheet, Array]:
    """Replace texts by the numbers of their keys, and tell which rows have free text."""
    columns, has_text = dict(sheet.columns), np.zeros(sheet.n_rows, dtype=bool)
    for name, column in sheet.columns.items():
        if not (column.is_text or column.is_declared):
            continue
        codes, cells = distinct(column)
        is_many = len(cells) > MANY_VALUES
        if column.is_text or is_many:
            upper = pc.utf8_upper(pc.utf8_normalize(verbatim(Column(cells)), "NFKC"))
            keys = pc.replace_substring_regex(
                pc.replace_substring(upper, "ẞ", "SS"), _NOT_IN_KEY, ""
            )
            keys = keys.take(np.ma.masked_less(codes, 0)).fill_null("")
            columns[name] = Column(keys.dictionary_encode().indices)
            if column.is_text and (is_many or len(cells) * _ROWS_PER_TEXT > sheet.n_rows):
                has_text |= np.asarray(pc.binary_length(keys)) > 0
    return Sheet("X", sheet.names, sheet.n_rows, sheet.matrix, columns), has_text


def _expected_to_repeat(values: Table, rows: Array) -> Array:
    """Return those of ``rows`` that so many rows of independent columns would hold by chance."""
    n = values.shape[0]
    if sparse.issparse(values):
        shares = (values.getnnz(axis=0) / n).clip(1e-12, 1 - 1e-12)
        log_chance = (values[rows] != 0) @ np.log(shares / (1 - shares)) + np.log1p(-shares).sum()
        is_coded = len(np.unique(values.data)) * _ROWS_PER_VALUE <= n
        return np.asarray(rows[is_coded & (log_chance + np.log(n) >= 0)])
    expected = np.full(len(rows), float(n))
    for column in values.T:
        if not len(rows):
            break
        codes, distinct_values = pd.factorize(column, use_na_sentinel=False)
        is_few = len(distinct_values) * _ROWS_PER_VALUE <= n
        expected *= is_few * np.bincount(codes)[codes[rows]] / n
        rows, expected = rows[expected >= 1], expected[expected >= 1]
    return rows
