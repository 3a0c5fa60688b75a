import os
import tempfile
from pathlib import Path

import pytest

from nextpick.core import compiling

cache_folder = compiling.cache_folder.__wrapped__


@pytest.fixture
def package(tmp_path, monkeypatch):
    """As an installer leaves it."""
    (tmp_path / "nextpick-1.dist-info").mkdir()
    (tmp_path / "nextpick-1.dist-info/RECORD").write_text("first build")
    (tmp_path / "nextpick").mkdir()
    (tmp_path / "tmp").mkdir()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "nextpick"


@pytest.fixture
def homeless(package, tmp_path):
    """A file in the home's place stops root too."""
    (tmp_path / "home").touch()
    return tmp_path / "tmp" / f"nextpick-cache-{os.geteuid()}"


def test_a_clone_keeps_kernels_beside_their_source(package):
    (package.parent / "nextpick-1.dist-info/RECORD").unlink()
    assert cache_folder(package) == ""


@pytest.mark.parametrize("named", [False, True])
def test_an_upgrade_never_uses_the_kernels_of_the_build_before(package, tmp_path, monkeypatch, named):
    if named:
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "named"))
    first = cache_folder(package)
    assert Path(first).parent == tmp_path / ("named" if named else "home/.cache/nextpick")
    assert cache_folder(package) == first
    (tmp_path / "nextpick-1.dist-info/RECORD").write_text("second build")
    assert cache_folder(package) != first


def test_a_user_with_no_home_gets_a_private_temporary_folder(package, homeless):
    assert Path(cache_folder(package)).parent == homeless
    assert homeless.stat().st_mode & 0o077 == 0


def test_a_folder_that_others_can_write_is_not_trusted(package, homeless):
    homeless.mkdir()
    homeless.chmod(0o777)
    assert cache_folder(package) is None


def test_a_link_in_the_folders_place_is_not_followed(package, homeless):
    homeless.symlink_to(package)
    assert cache_folder(package) is None


def test_with_nowhere_to_keep_it_a_kernel_still_runs(monkeypatch):
    monkeypatch.setattr(compiling, "cache_folder", lambda package: None)
    kernel = compiling.compiled(lambda number: number + 1)
    assert (kernel(1), kernel.stats.cache_path) == (2, None)
