"""Versions and migrations, on a made-up record that has changed its format twice."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import DriverError
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.records import Record

MIGRATIONS = {
    2: lambda content: {"units": [{"name": name} for name in content["units"]]},
    1: lambda content: {"units": [content["unit"]]},
}
RECORD = Record("made-up", version=3, migrations=MIGRATIONS)
CURRENT = {"units": [{"name": "a"}]}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("SLICEWISE_ROOT", str(tmp_path))
    RECORD.path.parent.mkdir(parents=True)


@pytest.mark.parametrize(
    "text",
    ['{"version": 1, "unit": "a"}', '{"version": 2, "units": ["a"]}', '{"version": 3, "units": [{"name": "a"}]}'],
)
def test_every_version_reads_as_the_current_one_and_reading_writes_nothing(text):
    RECORD.path.write_text(text)
    assert RECORD.read() == CURRENT
    assert RECORD.path.read_text() == text


def test_what_is_written_back_is_not_migrated_again():
    RECORD.path.write_text('{"version": 1, "unit": "a"}')
    RECORD.write(RECORD.read())
    assert RECORD.read() == CURRENT


def test_an_earlier_release_refuses_the_record_and_keeps_it():
    RECORD.write(CURRENT)
    with pytest.raises(DriverError, match=r"made-up\.json has format version 3, .* up to version 1\. Upgrade"):
        Record("made-up", version=1).read()
    assert RECORD.read() == CURRENT


@pytest.mark.parametrize(
    "text", ["[]", "{}", '{"version": 0}', '{"version": "3"}', '{"version": 3.5}', '{"version": 1, "other": "a"}']
)
def test_what_no_release_wrote_is_damaged(text):
    RECORD.path.write_text(text)
    with pytest.raises(DriverError, match=r"made-up\.json is damaged"):
        RECORD.read()


@pytest.mark.parametrize(("version", "steps"), [(2, []), (3, [1]), (3, [2]), (2, [1, 2])])
def test_a_version_cannot_be_declared_without_its_migrations(version, steps):
    with pytest.raises(ValueError, match="one migration from each earlier version"):
        Record("made-up", version, {step: MIGRATIONS[step] for step in steps})


def test_a_first_version_is_written_as_release_1_0_0_wrote_it():
    record = Record("made-up", version=1)
    record.write({"units": ["a"]})
    assert record.path.read_bytes() == b'{\n  "version": 1,\n  "units": [\n    "a"\n  ]\n}\n'
