"""Saved models: netCDF files of plain arrays and JSON, from which no code is ever run."""

import json
import os
import types
import typing
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from wmm.io.atomic import atomic_file

FORMAT_VERSION = 1
Record = TypeVar("Record", bound=tuple)


def write(
    path: str | os.PathLike[str], header: dict[str, Any], record: tuple, overwrite: bool
) -> None:
    """Save a JSON header and a record: named tuples, nested, of arrays and plain values."""
    arrays: dict[str, np.ndarray] = {}
    header = header | {"values": _flatten(record, "", arrays)}
    dataset = xr.Dataset(
        {
            name: ([f"size_{axis}_{size}" for axis, size in enumerate(a.shape)], a)
            for name, a in arrays.items()
        },
        attrs={"wmm_format": FORMAT_VERSION, "wmm_header": json.dumps(header)},
    )
    with atomic_file(path, overwrite) as draft:
        dataset.to_netcdf(draft, engine="h5netcdf")


def read(path: str | os.PathLike[str], kind: type[Record]) -> tuple[dict[str, Any], Record]:
    """The header and the record that `write` saved."""
    with open(path, "rb") as handle:
        try:
            dataset = xr.load_dataset(handle, engine="h5netcdf", mask_and_scale=False)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(
                f"{path} is not a wmm model, or has been cut off or damaged."
            ) from error
    version = dataset.attrs.get("wmm_format")
    if version is None:
        raise ValueError(f"{path} is a netCDF file but not a wmm model.")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version} and this wmm reads {FORMAT_VERSION}: upgrade wmm."
        )
    try:
        header = json.loads(dataset.attrs["wmm_header"])
        values = header.pop("values") | {name: array.to_numpy() for name, array in dataset.items()}
        return header, _rebuild(kind, "", values)
    except (KeyError, ValueError) as error:
        raise ValueError(
            f"{path} is a damaged wmm model: {error} is missing or unreadable."
        ) from error


def _flatten(record: Any, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Put the record's arrays in `arrays` and return its other values, all by dotted names."""
    plain: dict[str, Any] = {}
    for field, value in record._asdict().items():
        if hasattr(value, "_asdict"):
            plain |= _flatten(value, f"{prefix}{field}.", arrays)
        elif isinstance(value, np.ndarray):
            arrays[prefix + field] = value
        else:
            plain[prefix + field] = value.item() if isinstance(value, np.generic) else value
    return plain


def _rebuild(kind: Any, prefix: str, values: dict[str, Any]) -> Any:
    fields = {}
    for field, hint in typing.get_type_hints(kind).items():
        name, inner = (
            prefix + field,
            hint.__args__[0] if isinstance(hint, types.UnionType) else hint,
        )
        nested = hasattr(inner, "_fields") and name not in values
        fields[field] = _rebuild(inner, f"{name}.", values) if nested else values[name]
    return kind(**fields)
