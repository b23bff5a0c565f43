"""Saved models: netCDF files of plain arrays and JSON, from which no code is ever run."""

import json
import os
import types
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xarray as xr

from wmm.io.atomic import atomic_file

FORMAT_VERSION = 2
Record = TypeVar("Record")


class Contents(NamedTuple):
    """A file's header, and all its arrays and plain values by their dotted names."""

    path: str
    header: dict[str, Any]
    values: dict[str, Any]

    def record(self, name: str, kind: type[Record]) -> Record:
        """The record that was written under `name`."""
        try:
            return _rebuild(kind, f"{name}.", self.values)
        except KeyError as error:
            raise ValueError(f"{self.path} is a damaged wmm model: {error} is missing.") from error


def write(
    path: str | os.PathLike[str],
    header: dict[str, Any],
    records: Mapping[str, tuple],
    overwrite: bool,
) -> None:
    """Save a JSON header and records: named tuples, nested, of arrays and plain values."""
    arrays: dict[str, np.ndarray] = {}
    text = json.dumps(header | {"values": _flatten(records, "", arrays)}, default=_plain)
    dataset = xr.Dataset(
        {
            name: ([f"size_{axis}_{size}" for axis, size in enumerate(a.shape)], a)
            for name, a in arrays.items()
        },
        attrs={"wmm_format": FORMAT_VERSION, "wmm_header": text},
    )
    with atomic_file(path, overwrite) as draft:
        dataset.to_netcdf(draft, engine="h5netcdf")


def read(path: str | os.PathLike[str]) -> Contents:
    """What `write` saved."""
    damaged = f"{path} is not a wmm model, or has been cut off or damaged."
    with open(path, "rb") as handle:
        try:
            dataset = xr.load_dataset(handle, engine="h5netcdf", mask_and_scale=False)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(damaged) from error
    version = dataset.attrs.get("wmm_format")
    if version is None:
        raise ValueError(f"{path} is a netCDF file but not a wmm model.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format {version} and this wmm reads {FORMAT_VERSION}: upgrade wmm."
        )
    try:
        header = json.loads(dataset.attrs["wmm_header"])
        values = header.pop("values") | {name: array.to_numpy() for name, array in dataset.items()}
    except (KeyError, ValueError) as error:
        raise ValueError(damaged) from error
    if version == 1:
        values["training.scaling.spikes"] = None
    values.setdefault("training.scaling.missing_codes", None)
    header["arguments"].setdefault("missing_values", [])
    return Contents(str(path), header, values)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} cannot be saved: only numbers, text and lists of them can.")


def _flatten(
    fields: Mapping[str, Any], prefix: str, arrays: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Put the fields' arrays in `arrays` and return their other values, all by dotted names."""
    plain: dict[str, Any] = {}
    for field, value in fields.items():
        if hasattr(value, "_asdict"):
            plain |= _flatten(value._asdict(), f"{prefix}{field}.", arrays)
        elif isinstance(value, np.ndarray):
            arrays[prefix + field] = value
        else:
            plain[prefix + field] = value
    return plain


def _rebuild(kind: Any, prefix: str, values: dict[str, Any]) -> Any:
    fields = {}
    for field, hint in typing.get_type_hints(kind).items():
        name = prefix + field
        inner = hint.__args__[0] if isinstance(hint, types.UnionType) else hint
        nested = hasattr(inner, "_fields") and name not in values
        fields[field] = _rebuild(inner, f"{name}.", values) if nested else values[name]
    return kind(**fields)
