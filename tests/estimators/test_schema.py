"""The schema of format 3 covers every record, and the manual covers the schema."""

import re
import typing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_equal

import wmm
from tests.estimators.old_formats import MODELS as OLD_MODELS
from wmm.estimators import schema
from wmm.io import saved
from wmm.io.records import Part, Record, Value
from wmm.io.variants import OneOf

pytestmark = pytest.mark.xdist_group("saved")


def within(record):
    yield from record.records.values() if isinstance(record, OneOf) else [record]
    for entry in record.entries.values():
        if isinstance(entry, Part):
            yield from within(entry.record)


def is_protocol(kind):
    return typing.Protocol in getattr(kind, "__bases__", ())


def names(record):
    """The dotted names of all that a record may write."""
    for entry in record.entries.values():
        if entry.name:
            yield entry.name
        if isinstance(entry, Part):
            yield from (f"{entry.name}.{name}".lstrip(".") for name in names(entry.record))


ROOTS = [schema.TRAINING, *schema.MODELS.values()]
RECORDS = list(dict.fromkeys(record for root in ROOTS for record in within(root)))


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.kind.__name__)
def test_every_field_has_an_entry_of_its_kind(record):
    hints = typing.get_type_hints(record.kind)
    assert record.entries.keys() == hints.keys()
    for field, entry in record.entries.items():
        types = (hints[field], *typing.get_args(hints[field]))
        nested = [kind for kind in types if hasattr(kind, "_fields") or is_protocol(kind)]
        assert nested == ([entry.record.kind] if isinstance(entry, Part) else []), field
        assert entry.name or type(None) not in types, f"{field} may be None, so it needs a name"


def test_no_two_fields_share_a_name():
    for root in ROOTS:
        assert len(set(names(root))) == len(list(names(root))), root.kind


def test_the_manual_gives_every_name_and_dimension():
    manual = (Path(wmm.__file__).parents[1] / "docs/saved-models.md").read_text("utf-8")
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", manual.replace("```", "")))))
    entries = [entry for record in RECORDS for entry in record.entries.values()]
    # An entry's last item is its dimensions.
    used = {word for entry in entries for word in f"{entry.name} {entry[-1]}".split()}
    assert not (used | schema.MODELS.keys()) - quoted


@pytest.mark.parametrize("path", OLD_MODELS, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_every_value_of_an_old_model_is_kept_when_it_is_saved_again(path, tmp_path):
    wmm.load(path).save(tmp_path / "model.nc")
    (old_header, old), (header, new) = saved.read(path), saved.read(tmp_path / "model.nc")
    # An old mixture has no tree, so it asks for no level of one.
    added = {"n_clusters": None, "column_types": "auto"}
    added = added if old_header["estimator"] == "WarpedMixture" else {}
    assert header == old_header | {"arguments": old_header["arguments"] | added}
    for name, value in old.items():
        assert_equal(new[name], value, name)
        assert getattr(new[name], "dtype", None) == getattr(value, "dtype", None), name


def test_a_field_may_be_renamed_and_a_new_one_takes_its_default():
    class Before(NamedTuple):
        centre: np.ndarray
        limit: float | None = 1.0

    class After(NamedTuple):
        location: np.ndarray
        limit: float | None = 1.0
        earlier: Before | None = None

    before = Record(Before, centre=Value("mean", "column"), limit=Value("limit"))
    after = Record(
        After, location=Value("mean", "column"), limit=Value("limit"), earlier=Part("old", before)
    )
    values = dict(before.flatten(Before(np.arange(2.0), None), "model"))
    assert values["model.mean"].dims == ("column",)
    assert after.rebuild(values, "model") == (values["model.mean"], None, None)
    with pytest.raises(KeyError, match=r"model\.mean"):
        after.rebuild({"model.limit": 2.0}, "model")
