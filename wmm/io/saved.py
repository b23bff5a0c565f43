"""Saved models: netCDF files of plain arrays and JSON, from which no code is ever run."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wmm.io import old_formats
from wmm.io.atomic import atomic_file

FORMAT_VERSION = 3
MIN_COMPRESSED_BYTES = 4096  # a smaller array would gain less than its index of chunks costs

_COMPRESSION = {"zlib": True, "shuffle": True, "complevel": 4}
# The checksum follows the netCDF data, so that it covers every byte and is checked before HDF5,
# which can crash on a damaged file, reads any.
_CHECKSUM_MARK = b"\nwmm sha256 "


def write(
    path: str | os.PathLike[str], header: dict[str, Any], values: Mapping[str, Any], overwrite: bool
) -> None:
    """Save a JSON header and named values, of which the arrays are `xarray.Variable`s."""
    arrays = {name: value for name, value in values.items() if isinstance(value, xr.Variable)}
    others = {name: value for name, value in values.items() if name not in arrays}
    text = json.dumps(header | {"values": others}, default=_plain)
    dataset = xr.Dataset(arrays, attrs={"wmm_format": FORMAT_VERSION, "wmm_header": text})
    large = [name for name, array in arrays.items() if array.nbytes >= MIN_COMPRESSED_BYTES]
    with atomic_file(path, overwrite) as draft:
        # HDF5 does not survive a failed write, so it never meets the disk.
        memory = io.BytesIO()
        encoding = {name: dict(_COMPRESSION) for name in large}
        dataset.to_netcdf(memory, engine="h5netcdf", encoding=encoding)  # type: ignore[call-overload]
        data = memory.getvalue()
        draft.write_bytes(data + _checksum(data))


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and values of a file of any format, under the names of the present one."""
    damaged = f"{path} is not a wmm model, or has been cut off or damaged."
    data, size = Path(path).read_bytes(), len(_checksum(b""))
    has_checksum = data[-size:].startswith(_CHECKSUM_MARK)
    if has_checksum and data[-size:] != _checksum(data[:-size]):
        raise ValueError(f"{path} has been damaged since it was saved: its checksum is wrong.")
    try:
        dataset = xr.load_dataset(io.BytesIO(data), engine="h5netcdf", mask_and_scale=False)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(damaged) from error
    version = dataset.attrs.get("wmm_format")
    if version is None:
        raise ValueError(f"{path} is a netCDF file but not a wmm model.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format {version} and this wmm reads {FORMAT_VERSION}: upgrade wmm."
        )
    is_old = version in old_formats.VERSIONS
    if not (is_old or has_checksum):
        raise ValueError(f"{path} has been cut off, damaged or rewritten: it lacks its checksum.")
    try:
        header = json.loads(dataset.attrs["wmm_header"])
        values = header.pop("values") | {name: array.to_numpy() for name, array in dataset.items()}
        return old_formats.upgrade(header, values) if is_old else (header, values)
    except (KeyError, ValueError) as error:
        raise ValueError(damaged) from error


def _checksum(data: bytes) -> bytes:
    return _CHECKSUM_MARK + hashlib.sha256(data).hexdigest().encode() + b"\n"


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} cannot be saved: only numbers, text and lists of them can.")
