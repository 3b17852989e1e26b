"""What a product should be, by SciPy and NumPy alone."""

import numpy as np
import scipy.sparse as sp
from matrices import DTYPES, TYPE_NAMES, from_entries, row_of_each_entry, with_values


def pair(x, _):
    return np.ones_like(x)


SEMIRINGS = {
    "plus-times": (np.add, np.multiply),
    "min-plus": (np.minimum, np.add),
    "max-times": (np.maximum, np.multiply),
    "plus-pair": (np.add, pair),
    "or-and": (np.logical_or, pair),
}


def result_type(operands, options):
    kinds = {TYPE_NAMES[matrix.dtype] for matrix in operands}
    if options.get("type", "auto") != "auto":
        return options["type"]
    if options.get("semiring") == "or-and":
        return "bool"
    if kinds <= {"f32", "c64"}:
        return "c64" if "c64" in kinds else "f32"
    if kinds & {"c64", "c128"}:
        return "c128"
    if kinds <= {"u64", "bool"} and any(
        m.dtype == np.uint64 and (m.data >> np.uint64(63)).any() for m in operands
    ):
        return "u64"
    return "i64" if kinds <= {"i64", "u64", "bool"} and kinds != {"bool"} else "f64"


def combine(rows, cols, values, shape, add=np.add):
    """Sorts entries, and adds up those at the same place."""
    order = np.lexsort((cols, rows))
    rows, cols, values = rows[order], cols[order], values[order]
    firsts = np.flatnonzero((np.diff(rows, prepend=-1) != 0) | (np.diff(cols, prepend=-1) != 0))
    sums = add.reduceat(values, firsts, dtype=values.dtype) if len(values) else values
    return from_entries(rows[firsts], cols[firsts], sums, shape)


def canonical(matrix, transposed=False):
    rows, cols = row_of_each_entry(matrix), matrix.indices.astype(np.int64)
    if transposed:
        return combine(cols, rows, matrix.data, matrix.shape[::-1])
    return combine(rows, cols, matrix.data, matrix.shape)


def converted(matrix, kind):
    """To bool, the pattern alone counts."""
    values = matrix.data if kind in ("c64", "c128") else matrix.data.real
    return with_values(
        matrix, (np.ones(matrix.nnz) if kind == "bool" else values).astype(DTYPES[kind])
    )


def places(matrix):
    return row_of_each_entry(matrix) * matrix.shape[1] + matrix.indices


def scipy_product(a, b):
    """SciPy leaves out sums that are zero, so the pattern comes from a product of ones."""
    pattern = converted(a, "bool") @ converted(b, "bool")
    pattern.sort_indices()
    product = a @ b
    values = np.zeros(pattern.nnz, a.dtype)
    values[np.searchsorted(places(pattern), places(product))] = product.data
    return with_values(pattern, values)


def semiring_product(a, b, semiring):
    """Lists every scalar product, and combines them."""
    add, multiply = SEMIRINGS[semiring]
    counts = np.diff(b.indptr)[a.indices]
    left = np.repeat(np.arange(a.nnz), counts)
    right = np.arange(len(left)) + (b.indptr[a.indices] - (np.cumsum(counts) - counts))[left]
    terms = multiply(a.data[left], b.data[right])
    shape = (a.shape[0], b.shape[1])
    return combine(row_of_each_entry(a)[left], b.indices[right], terms, shape, add)


def chain(operands, semiring):
    c = operands[0]
    for b in operands[1:]:
        c = scipy_product(c, b) if semiring == "plus-times" else semiring_product(c, b, semiring)
    return c


def rounding_bound(operands, semiring, c):
    """Sums may be made in any order. The other additions, and integers, are exact."""
    if c.dtype.kind not in "fc" or semiring != "plus-times":
        return np.zeros(c.nnz)
    terms = sum(np.diff(m.indptr).max(initial=0) + 4 for m in operands[:-1])
    if len(operands) > 2:
        terms += sum(m.shape[1] for m in operands[1:-1])
    sizes = chain([with_values(m, abs(m.data).astype(float)) for m in operands], semiring)
    return 2 * terms * np.finfo(c.dtype).eps * sizes.data


def magnitudes(values):
    """Exact for integers, and for complex numbers with small whole parts."""
    if values.dtype.kind == "c":
        return np.sqrt(values.real.astype(float) ** 2 + values.imag.astype(float) ** 2)
    return abs(values).astype(float if values.dtype.kind == "f" else np.uint64)


def ranks_of(values, keep):
    """Whole numbers in the order that top-k ranks by, with NaN first."""
    size = magnitudes(values) if keep == "magnitude" else values
    rank = np.unique(size, return_inverse=True)[1] * (-1 if keep == "smallest" else 1)
    return np.where(np.isnan(size), len(values), rank)


def selected(c, columns, options, keep=True):
    """Which of the entries in `keep` pass the tests, and then top-k. `columns` are global."""
    rows = row_of_each_entry(c)
    in_part = {"lower": columns <= rows, "upper": columns >= rows, "diagonal": columns == rows}
    keep = keep & in_part.get(options.get("part"), np.ones(c.nnz, bool))
    if options.get("no-diagonal"):
        keep &= columns != rows
    if "drop" in options:
        keep &= ~(magnitudes(c.data) <= float(options["drop"]))
    if "at-least" in options:
        keep &= ~(c.data.astype(np.longdouble) < float(options["at-least"]))
    if "top-k" in options:
        rank = ranks_of(c.data, options.get("keep", "magnitude"))
        order = np.lexsort((columns, -rank, ~keep, rows))
        keep[order[np.arange(c.nnz) - c.indptr[rows] >= int(options["top-k"])]] = False
    return keep


def without_empty_columns(matrices):
    """SciPy needs memory for every column, which a very wide matrix cannot have."""
    labels = np.unique(np.concatenate([m.indices for m in matrices]))
    return labels, [
        sp.csr_matrix(
            (m.data, np.searchsorted(labels, m.indices), m.indptr),
            shape=(m.shape[0], len(labels)),
        )
        for m in matrices
    ]


def product(operands, mask=None, options=None):
    """The expected matrix, and the error that rounding allows in each of its entries."""
    options = options or {}
    kind, semiring = result_type(operands, options), options.get("semiring", "plus-times")
    transposed = [False] * len(operands)
    transposed[0], transposed[-1] = options.get("transpose-a"), options.get("transpose-b")
    with np.errstate(all="ignore"):
        ready = [converted(canonical(m, t), kind) for m, t in zip(operands, transposed)]
        shape = (ready[0].shape[0], ready[-1].shape[1])
        labels, narrow = without_empty_columns([ready[-1], *([] if mask is None else [mask])])
        ready[-1] = narrow[0]
        c = chain(ready, semiring)
        keep = True
        if mask is not None:
            keep = np.isin(places(c), places(narrow[1])) != bool(options.get("complement"))
        keep = selected(c, labels[c.indices], options, keep)
        bound = rounding_bound(ready, semiring, c)[keep]
    rows = row_of_each_entry(c)[keep]
    return from_entries(rows, labels[c.indices[keep]], c.data[keep], shape), bound


def difference(found, expected, bound=0):
    """Describes the first difference; None if there is none."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"got {found.shape} {found.dtype}, not {expected.shape} {expected.dtype}"
    lengths = np.diff(found.indptr), np.diff(expected.indptr)
    wrong = np.flatnonzero(lengths[0] != lengths[1])
    if len(wrong):
        row = wrong[0]
        counts = f"{lengths[0][row]} entries, not {lengths[1][row]}"
        return f"row {row} has {counts} ({len(wrong)} rows differ)"
    x, y = found.data, expected.data
    same = x == y
    if x.dtype.kind in "fc":
        with np.errstate(all="ignore"):
            same |= (np.isnan(x) & np.isnan(y)) | (np.isfinite(y) & (abs(x - y) <= bound))
    wrong = np.flatnonzero(~same | (found.indices != expected.indices))
    if len(wrong) == 0:
        return None
    e = wrong[0]
    return (
        f"row {row_of_each_entry(found)[e]} has {x[e]} in column {found.indices[e]}, "
        f"not {y[e]} in column {expected.indices[e]} ({len(wrong)} entries differ)"
    )
