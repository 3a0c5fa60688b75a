import os
import shutil
import subprocess
import zipfile

import pytest

from tests.docs.pages import REPOSITORY


@pytest.mark.skipif(not shutil.which("uv") and not os.environ.get("CI"), reason="needs uv")
def test_the_wheel_holds_every_module_template_and_static_file(tmp_path):
    """It is built by way of the source archive, as an index would get it."""
    subprocess.run(["uv", "build", "--quiet", "--out-dir", tmp_path, REPOSITORY], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    source = REPOSITORY / "src"
    files = [path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert packed == {str(path.relative_to(source)) for path in files}
