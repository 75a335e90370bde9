import errno
import os
import pickle
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import condex
from platforms import WINDOWS, linux_only, not_on_windows
from serving_models import ROWS, every_model, fitted, numeric_forest, offset_of


def with_header(body, version=1):
    return b"\x89CONDEX\n" + struct.pack("<IIQ", version, zlib.crc32(body), len(body)) + body


def text(value):
    return struct.pack("<Q", len(value.encode())) + value.encode()


def reals(*values):
    return struct.pack(f"<Q{len(values)}d", len(values), *values)


def specified_body(left=1, feature=0, task=0, more_terms=0, forests=1):
    """A model written from docs/file-format.md alone. Every release must go on reading it."""
    schema = struct.pack("<BQ", 1, 2) + text("x") + b"\0"
    schema += text("city") + struct.pack("<BBQ", 1, 3, 2) + text("Bern") + text("Oslo")
    head = bytes([task, 1, 0, 0])
    forest = struct.pack("<BQQIQ", 1, 0, 1, 0, 5)
    forest += struct.pack("<idiBd", feature, 3, left, 1, 0.5)
    forest += struct.pack("<idd", -1, 1, 1.0)
    forest += struct.pack("<idiB4Q", 1, 2, 3, 0, 0b10, 0, 0, 0)
    forest += struct.pack("<idd", -1, 1, 2.0) + struct.pack("<idd", -1, 1, 3.0)
    kernel = b"\0" + bytes([0, 0]) + reals(0.0) + bytes([1, 0]) + reals()
    kernel += reals(1, 0, 0) + reals(2, 1, 1) + reals() + bytes([3, 1])
    kernel += reals(0, 0, 1) + reals(0.5)
    no_distribution = b"\0"
    terms = (
        struct.pack("<Q", 1 + forests + more_terms) + forest * forests + kernel * (1 + more_terms)
    )
    return schema + reals(-1.0) + head + terms + no_distribution


# The blends of 0.1.0 have up to 64 terms, and a forest for each candidate and each jump.
@pytest.mark.parametrize("forests", [1, 2, 63])
def test_a_file_written_from_the_specification(forests):
    data = with_header(specified_body(forests=forests))
    model = condex.Model.from_bytes(data)
    rows = [[0.5, "Oslo"], [1.0, "Oslo"], [1.0, "Bern"], [None, None]]
    leaves, squared_distances = np.array([1, 2, 3, 1]), np.array([1, 0, 2, 5])
    expected = np.exp(-1 + forests * leaves + 0.5 * np.exp(-squared_distances / 2))
    assert_allclose(model.predict(rows), expected, rtol=1e-13)
    assert_array_equal(condex.Model.from_bytes(model.to_bytes()).predict(rows), model.predict(rows))


def specified_body2(operand=0, period=7.0, offsets=(0, 3600)):
    """The same for version 2: a date and an exposure, the weekday, and a linear term."""
    schema = struct.pack("<BQ", 1, 2) + text("at") + bytes([3, 0, 1, 1]) + text("Somewhere")
    schema += reals(1e5) + reals(*offsets) + text("years") + bytes([0, 1, 0])
    schema += struct.pack("<BQ", 1, 2)
    for as_levels in (0, 1):
        schema += struct.pack("<Bii", 1, operand, -1) + reals() + bytes([as_levels])
    linear = struct.pack("<BQ", 2, 1) + bytes([4, 0]) + reals(period)
    linear += struct.pack("<iddB", 2, -np.inf, np.inf, 0) + reals(0.5, 0) + reals(2, 3)
    linear += struct.pack("<Qiid", 1, 0, 3, 1e5) + reals(*np.arange(8) / 1e6)
    linear += struct.pack("<dd", 0, 2e5)
    return schema + reals(-1.0) + bytes([0, 1, 0, 0]) + struct.pack("<Q", 1) + linear + b"\0"


def test_a_version_2_file_written_from_the_specification():
    data = with_header(specified_body2(), version=2)
    model = condex.Model.from_bytes(data)
    # 23:30 in UTC is still Thursday, but a day later it is already Saturday in the zone.
    at, weekday = np.array([84_600.0, 171_000.0, 300_000.0]), np.array([3, 5, 6])
    angle, slope = 2 * np.pi * weekday / 7, weekday / 1e6
    scores = -1 + 2 * (np.cos(angle) - 0.5) + 3 * np.sin(angle) + slope * (at.clip(0, 2e5) - 1e5)
    assert_allclose(model.predict(np.c_[at, [1, 2, 3]]), [1, 2, 3] * np.exp(scores), rtol=1e-13)
    assert model.to_bytes() == data


def test_a_file_holds_any_number_of_terms():
    data = with_header(specified_body(more_terms=1998))
    model = condex.Model.from_bytes(data)
    assert_allclose(model.decision_function([[1.0, "Oslo"]]), -1 + 2 + 1999 * 0.5)
    assert condex.Model.from_bytes(model.to_bytes())._core.term_count == 2000


def test_a_model_of_1100_dates_is_saved():
    days = np.random.default_rng(0).integers(20_000, size=(40, 1100)) * 100_000
    X = pd.DataFrame(days.astype("datetime64[s]"))
    model = condex.BoostingRegressor(n_estimators=2).fit(X, np.arange(40.0)).model_
    assert len(model._core.schema.features) > 4096
    assert_array_equal(condex.Model.from_bytes(model.to_bytes()).predict(X), model.predict(X))


def test_memory_grows_only_with_the_file():
    """Many terms share a large schema, whose features have many levels each."""
    count = 2000
    schema = struct.pack("<BQ", 0, 1) + text("") + bytes([0, 0, 1]) + struct.pack("<BQ", 1, count)
    for origin in range(count):
        schema += struct.pack("<Bii", 12, 0, -1) + reals(origin, 1, 1024) + b"\0"
    linear = struct.pack("<BQ", 2, 0) + reals() + reals() + struct.pack("<Q", 0)
    body = schema + reals(1.0) + bytes(4) + struct.pack("<Q", count) + linear * count + b"\0"
    data, process = with_header(body, version=2), psutil.Process()
    before = process.memory_info().rss
    model = condex.Model.from_bytes(data)
    assert model.predict_one([0.0]) == 1
    assert process.memory_info().rss - before < 60 * len(data)


def test_a_transformer_gives_vectors_and_is_not_exported():
    model = condex.Model.from_bytes(with_header(specified_body(task=2)))
    batch = model.predict([[0.5, "Oslo"]])
    assert batch.shape == (1, 1)
    assert_array_equal(model.predict_one([0.5, "Oslo"]), batch[0], strict=True)
    with pytest.raises(NotImplementedError, match="only regressors and classifiers"):
        model.to_onnx()


@every_model
def test_a_loaded_model_predicts_and_saves_the_same(name, tmp_path):
    model, offset = fitted(name), offset_of(name)
    model.save(tmp_path / "model.cdx")
    loaded = condex.load(str(tmp_path / "model.cdx"))
    expected = model.predict(ROWS, offset=offset)
    assert_array_equal(loaded.predict(ROWS, offset=offset), expected, strict=True)
    assert loaded.to_bytes() == (tmp_path / "model.cdx").read_bytes()


def test_an_estimator_saves_and_pickles_the_same_bytes(tmp_path):
    X = numeric_forest()[1]
    estimator = condex.BoostingRegressor(n_estimators=3)
    with pytest.raises(NotFittedError):
        estimator.save(tmp_path / "model.cdx")
    estimator.fit(X, X[:, 0]).save(tmp_path / "model.cdx")
    pickled = pickle.dumps(estimator)
    assert (tmp_path / "model.cdx").read_bytes() in pickled
    assert pickle.loads(pickled).model_.predict_one(X[0]) == estimator.predict(X)[0]


def test_two_thousand_landmarks_take_under_a_megabyte():
    X = np.random.default_rng(0).random((2000, 28))
    estimator = condex.KernelRegressor(landmarks=X, length_scale=5, penalty=1e-3).fit(X, X[:, 0])
    assert len(estimator.landmarks_) == 2000
    assert len(estimator.model_.to_bytes()) < 1e6


GOOD = with_header(specified_body2(), version=2)
DAMAGE = {
    "is empty": b"",
    "not a condex model file": pickle.dumps([1, 2]),
    "truncated in its header": GOOD[:12],
    "truncated: .* bytes are missing": GOOD[: len(GOOD) // 2],
    "checksum does not match": GOOD[:-1] + b"\1",
    "longer than its header says": GOOD + b"\0",
    "version 99, newer": with_header(specified_body(), version=99),
    "version 3, newer than version 2": with_header(b"any body", version=3),
    "'weekday' cannot take these columns": with_header(specified_body2(operand=1), version=2),
    "encoding does not suit its column": with_header(specified_body2(period=0), version=2),
    "time zone of column 'at'": with_header(specified_body2(offsets=[0]), version=2),
    "version is zero": with_header(specified_body(), version=0),
    "an unknown kind": with_header(specified_body(task=3)),
    "too many forests": with_header(specified_body(forests=65)),
    "a count exceeds the file": with_header(struct.pack("<BQ", 0, 2**60)),
    "do not form a tree": with_header(specified_body(left=0)),
    "unknown feature": with_header(specified_body(feature=2)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_file_gets_an_error_that_says_why(message, tmp_path):
    (tmp_path / "model.cdx").write_bytes(DAMAGE[message])
    with pytest.raises(condex.ModelFileError, match=message):
        condex.load(tmp_path / "model.cdx")


def test_a_change_to_any_byte_is_noticed():
    for at in range(len(GOOD)):
        with pytest.raises(condex.ModelFileError):
            condex.Model.from_bytes(GOOD[:at] + bytes([GOOD[at] ^ 0x81]) + GOOD[at + 1 :])


@not_on_windows("sparse files by default")
def test_a_huge_foreign_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**38)
    with pytest.raises(condex.ModelFileError, match="not a condex model"):
        condex.load(tmp_path / "huge")


def test_the_system_s_errors_name_the_path(tmp_path):
    for action in (condex.load, fitted("forest mean").save):
        with pytest.raises(FileNotFoundError, match="absent"):
            action(tmp_path / "absent" / "model.cdx")
        with pytest.raises(IsADirectoryError, match=tmp_path.name):
            action(tmp_path)


@not_on_windows("limit on the size of files")
def test_a_full_disk_leaves_the_old_file_intact(tmp_path):
    fitted("blend classes").save(tmp_path / "new.cdx")
    (tmp_path / "old.cdx").write_bytes(GOOD)
    child = (
        "import condex, resource\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "try: condex.load('new.cdx').save('old.cdx')\n"
        "except OSError as error: print(error.errno)"
    )
    assert int(subprocess.check_output([sys.executable, "-c", child], cwd=tmp_path)) == errno.EFBIG
    assert (tmp_path / "old.cdx").read_bytes() == GOOD
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.cdx", "old.cdx"]


@not_on_windows("modes, nor links without a privilege")
def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "v1.cdx", tmp_path / "latest.cdx"
    target.touch(mode=0o600)
    link.symlink_to(target.name)
    condex.Model.from_bytes(GOOD).save(link)
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (GOOD, 0o600)


def acl(reader):
    """Linux's encoding of user::rw-, user:reader:r--, group::---, mask::r-- and other::---."""
    entries = [(1, 6, -1), (2, 4, reader), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("has_acl", [True, False])
@linux_only("ACLs in extended attributes")
def test_saving_keeps_the_acl_and_takes_none_from_the_folder(tmp_path, has_acl):
    path, name = tmp_path / "model.cdx", "system.posix_acl_access"
    path.touch(mode=0o640)
    try:
        os.setxattr(tmp_path, "system.posix_acl_default", acl(4321))
    except OSError:
        pytest.skip("this file system has no ACLs")
    if has_acl:
        os.setxattr(path, name, acl(1234))
    condex.Model.from_bytes(GOOD).save(path)
    found = os.getxattr(path, name) if name in os.listxattr(path) else None
    assert (found, path.stat().st_mode & 0o777) == (acl(1234) if has_acl else None, 0o640)


@pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="only Unix's root can give a file away")
@pytest.mark.parametrize(
    ("saver", "groups", "expected"),
    [
        (0, [5678], (1234, 5678, 0o640)),
        (4321, [5678], (4321, 5678, 0o640)),
        (4321, [], (4321, 8765, 0o600)),
    ],
)
def test_saving_keeps_the_owner_and_group_where_allowed_and_lets_in_no_others(
    request, saver, groups, expected
):
    # Other users cannot reach pytest's own folders.
    request.addfinalizer((folder := tempfile.TemporaryDirectory(dir="/tmp")).cleanup)
    path = Path(folder.name, "model.cdx")
    path.touch(mode=0o640)
    os.chown(path, 1234, 5678)
    path.parent.chmod(0o777)
    child = (
        f"import condex, os; model = condex.Model.from_bytes({GOOD!r})\n"
        f"os.setgroups({groups}); os.setgid(8765); os.setuid({saver}); model.save('model.cdx')"
    )
    subprocess.run([sys.executable, "-c", child], cwd=path.parent, check=True)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == expected
    assert path.read_bytes() == GOOD
