"""The files that `cmake --install` installs, used from outside the checkout."""

import os
import shutil
import subprocess

from conftest import BIN, ROOT


def test_the_installed_programs_and_libraries_pass_the_smoke_test(tmp_path):
    prefix, source, build = tmp_path / "prefix", tmp_path / "source", tmp_path / "build"
    shutil.copytree(ROOT / "examples/cpp", source)
    environment = {**os.environ, "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
    definitions = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_BUILD_RPATH={prefix}/lib/minrisk"]

    for command in [
        ["cmake", "--install", BIN.parent, "--prefix", prefix],
        ["cmake", "-S", source, "-B", build, "-G", "Ninja", *definitions],
        ["cmake", "--build", build],
        ["scripts/installed_test.sh", build],
    ]:
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
