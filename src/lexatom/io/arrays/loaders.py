"""The named arrays in a .npy, .npz, .mat or HDF5 file."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np

from lexatom.io.arrays.archives import check_archive_size, read_header, read_member
from lexatom.io.arrays.variables import Variables
from lexatom.io.messages import reading
from lexatom.runtime.limits import require_memory

_MATLAB_OBJECT = 0xDD000000  # The first number of a reference to an object.


def load_variables(path: Path) -> tuple[Variables, dict[str, str]]:
    """The arrays and sparse matrices by name, and the class of each MATLAB object."""
    suffix = path.suffix.lower()
    with path.open("rb") as file, reading(path, f"{suffix} file"):
        if suffix == ".npy":
            read_header(file, path.stat().st_size, "it")
            return {path.stem: np.load(path)}, {}
        if suffix == ".npz":
            return _load_npz(file), {}
        if suffix != ".mat":
            return _load_hdf5(file), {}
        from pymatreader import read_mat

        require_memory(path.stat().st_size, f"Reading {path}")
        with warnings.catch_warnings(action="ignore"):  # About objects, which are named below.
            content = read_mat(path)
            if content.get("None", "") is None:  # Before SciPy 1.18, an object holds its own name.
                from scipy.io import loadmat

                name = loadmat(path, variable_names=["None"])["None"][0][0].decode()
                content[name] = content.pop("None")
            found = list(_flatten("", content))
        variables = {name: value for name, value in found if not isinstance(value, str)}
        return variables, {name: kind for name, kind in found if isinstance(kind, str)}


def describe_objects(objects: dict[str, str], path: Path) -> list[str]:
    """Why each of these MATLAB objects cannot be used."""
    return [
        f"{name} in {path} is a MATLAB {kind}, which only MATLAB can read. Convert it there, with "
        "cellstr, double or table2array, or save it with writetable."
        for name, kind in objects.items()
    ]


def _load_npz(file: BinaryIO) -> Variables:
    archive = ZipFile(file)
    check_archive_size(archive)
    members = [name for name in archive.namelist() if name.endswith(".npy")]
    variables = {name.removesuffix(".npy"): read_member(archive, name) for name in members}
    if not variables.keys() >= {"format", "shape", "data"}:
        return variables
    from scipy import sparse

    file.seek(0)
    matrix = sparse.load_npz(file)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # Compiled code trusts the indices.
    return {"X": sparse.csr_array(matrix)}


def _load_hdf5(file: BinaryIO) -> Variables:
    import h5py

    found: dict[str, Any] = {}
    with h5py.File(file) as root:
        root.visititems(found.__setitem__)
        if any("pandas_type" in item.attrs for item in found.values()):
            raise ValueError("it is a pandas store; save the table with to_parquet or to_csv")
        arrays = {name: item for name, item in found.items() if isinstance(item, h5py.Dataset)}
        require_memory(sum(item.nbytes for item in arrays.values()), f"Reading {file.name}")
        return {
            name: np.asarray(item.asstr()[()], str)
            if h5py.check_string_dtype(item.dtype) and item.dtype.kind == "O"
            else np.asarray(item[()])
            for name, item in arrays.items()
        }


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays within a MATLAB value, and each object's class. A field is ``struct.field``."""
    match value:
        case None:
            yield name, "string array"
        case {"s0": [own_name], "s2": [kind]}:  # An object, before SciPy 1.18.
            yield own_name.decode() or name, kind.decode()
        case {"_Class": [kind]}:
            yield name, str(kind)
        case dict():
            for field, item in value.items():
                if not field.startswith(("__", "#")):
                    yield from _flatten(f"{name}.{field}".lstrip("."), item)
        case np.ndarray() if (
            value.dtype == np.uint32 and value.size and value.flat[0] == _MATLAB_OBJECT
        ):
            yield name, "object, such as a table or a categorical array"
        case list() | np.ndarray():
            if isinstance(value, list) and any(isinstance(item, str) for item in value):
                value = [item if isinstance(item, str) else "" for item in value]
            if isinstance(value, np.ndarray) or len({np.shape(item) for item in value}) == 1:
                yield name, np.asarray(value)
        case _ if hasattr(value, "toarray"):
            value.tocsc().check_format()  # Some versions of SciPy give coordinates instead.
            yield name, value
