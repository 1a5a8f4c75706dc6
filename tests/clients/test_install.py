"""Installed outside the checkout, each client's credit example matches the CLI's decision."""

import csv
import shutil

import pytest
from deployment import ROOT, Deployment, make_environment, run_command
from install import INSTALLERS

LANGUAGES = ["go", "java", "node"]
APPLICANT = """amount,income,debt_ratio,months_employed,late_payments,bureau_score,purpose,housing
9000,68000,0.18,96,0,,car,mortgage
"""


@pytest.fixture(scope="module")
def check_example(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("credit"), "tls") as server:
        examples = ROOT / "examples"
        server.run_cli("train", "credit", examples / "credit.csv", "--label=outcome", "--audit=sex")
        server.run_cli("policy", "put", "lending", examples / "policy.json")
        (server.directory / "applicant.csv").write_text(APPLICANT)
        table = server.run_cli(
            "decide", "credit", server.directory / "applicant.csv", "--policy=lending"
        )
        [expected] = csv.DictReader(table.splitlines())

        def check_programs(programs):
            action, p_bad = run_command(
                *programs.example, env=make_environment(server.settings)
            ).split()
            assert action == expected["action"] == "approve"
            assert float(p_bad) == pytest.approx(float(expected["p_bad"]), abs=1e-9)

        yield check_programs


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new git repository with the working tree's clients and protos."""
    directory = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in run_command(*listing, "client", "proto", "buf.yaml", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    git = ["git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@minrisk.invalid"]
    run_command(*git, "init", "--initial-branch=main")
    run_command(*git, "add", ".")
    run_command(*git, "commit", "--message=The clients")
    return directory


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_example_runs_from_a_package(language, get_programs, check_example):
    check_example(get_programs(language))


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_example_runs_from_a_git_url(language, repository, check_example, tmp_path):
    check_example(INSTALLERS[language](tmp_path, repository))
