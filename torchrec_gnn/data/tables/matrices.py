"""Sparse matrices in files."""

from pathlib import Path

import scipy.io
import scipy.sparse

from torchrec_gnn.errors import InputError


def read_npz(file: Path, name: str) -> scipy.sparse.coo_array:
    """SciPy unpickles nothing."""
    try:
        matrix = scipy.sparse.load_npz(file)
        if hasattr(matrix, "check_format"):  # or a bad index would be followed
            matrix.check_format()
        if matrix.ndim != 2:
            raise ValueError("It should be users × items")
        return matrix.tocoo()
    except Exception as error:  # of SciPy, NumPy, zipfile or zlib
        cause = str(error).replace(str(file), name).partition(". ")[0]
        raise InputError(f"{name} is no matrix from scipy.sparse.save_npz: {cause}") from None


def read_matrix_market(file: Path, name: str) -> scipy.sparse.coo_array:
    """The format counts from 1, and so do the ids."""
    try:
        matrix = scipy.sparse.coo_array(scipy.io.mmread(file, spmatrix=False))
    except (ValueError, OverflowError, MemoryError) as error:
        raise InputError(f"cannot read {name} as Matrix Market: {error}") from None
    shape = [length + 1 for length in matrix.shape]
    return scipy.sparse.coo_array((matrix.data, (matrix.row + 1, matrix.col + 1)), shape)
