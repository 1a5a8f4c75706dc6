"""Package installation, the example and the documented code."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SOURCE = ROOT / "client/python"

DECIDE_SCRIPT = """
import importlib.resources, importlib.util, minrisk
assert not importlib.util.find_spec("numpy")
assert importlib.resources.files("minrisk").joinpath("py.typed").is_file()
print(minrisk.Client().decide("credit", {row!r}, policy="lending").action)
"""


def run_command(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def build_wheel(directory):
    run_command(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--wheel-dir",
        directory,
        SOURCE,
    )
    return next(directory.glob("*.whl"))


def create_git_repository(directory):
    """Commits the working tree's client files to a new repository, and returns its URL."""
    shutil.copytree(SOURCE, directory / "client/python")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=The client"]):
        run_command("git", "-C", directory, *command)
    return f"git+{directory.as_uri()}#subdirectory=client/python"


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("build_package", [build_wheel, create_git_repository])
def test_the_package_installs_without_extras_and_returns_a_decision(
    build_package, server, applicants, tmp_path
):
    run_command(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    source = build_package(tmp_path / "package")
    run_command(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source)
    script = DECIDE_SCRIPT.format(row=applicants.to_dict("index")["B00003"])
    environment = os.environ | {"MINRISK_SERVER": server.address}
    assert run_command(python, "-I", "-c", script, env=environment) == "reject\n"


def test_the_example_prints_decisions(start_server, monkeypatch, capsys):
    monkeypatch.setenv("MINRISK_SERVER", start_server().address)
    monkeypatch.chdir(ROOT)
    example = SOURCE / "examples/credit.py"
    runpy.run_path(str(example))["client"].close()
    lines = capsys.readouterr().out.splitlines()
    assert lines[4].split()[:2] == ["B00003", "reject"]
    assert lines[-1] == "approve"


def test_the_documented_code_runs_after_the_example(start_server, monkeypatch, capsys):
    def run_documented_code(page, **names):
        text = (ROOT / "docs" / page).read_text()
        [code] = re.findall(r"```python \S+/test_package.py\n(.*?)```", text, re.DOTALL)
        exec(code, names)

    monkeypatch.setenv("MINRISK_SERVER", start_server().address)
    monkeypatch.chdir(ROOT)
    example = runpy.run_path(str(SOURCE / "examples/credit.py"))
    rows = example["loans"][["amount", "debt_ratio"]]

    with example["client"] as client:
        run_documented_code("guide.md")
        run_documented_code(
            "api.md",
            client=client,
            rows=rows,
            labels=example["loans"]["outcome"],
            make_pipeline=make_pipeline,
            StandardScaler=StandardScaler,
            LogisticRegression=LogisticRegression,
        )
        assert len(client.predict("imported", rows)) == len(rows)
    assert capsys.readouterr().out.splitlines()[-1].startswith("reject 1 ")
