"""Where the cache of first calls lies."""

import pwd
from unittest import mock

import pytest

from kernelkiln.build import disk_cache
from kernelkiln.build.archive import Archive

ARCHIVE = Archive("key", b"code", {}, {})


@pytest.fixture(autouse=True)
def nothing_stated(monkeypatch, tmp_path):
    for name in ("KERNELKILN_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("variable", "below"),
    [("KERNELKILN_CACHE_DIR", ""), ("XDG_CACHE_HOME", "kernelkiln"), ("HOME", ".cache/kernelkiln")],
)
def test_the_cache_lies_where_the_docs_say(monkeypatch, tmp_path, variable, below):
    monkeypatch.setenv(variable, str(tmp_path))
    disk_cache.write(ARCHIVE)
    assert len(list((tmp_path / below).glob("*/key"))) == 1
    assert disk_cache.read("key") == ARCHIVE


def test_a_user_with_no_home_has_no_cache(tmp_path):
    with mock.patch.object(pwd, "getpwuid", side_effect=KeyError):
        disk_cache.write(ARCHIVE)
        assert disk_cache.read("key") is None
    assert not list(tmp_path.iterdir())
