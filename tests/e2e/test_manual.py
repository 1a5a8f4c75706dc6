"""Verifies the manual: runs its commands, and checks its links and the names that it mentions.

A plain `sh` block is run verbatim, except for the server's address. Any other code block
names a file after its language: the example that it quotes, or the test of the same steps.
"""

import functools
import re
import shutil
import subprocess
from typing import NamedTuple

import pytest
from conftest import BIN, ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
FENCE_PATTERN = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAG_PATTERN = r"(?<![\w-])--[a-z][a-z-]*"

each_page = pytest.mark.parametrize("page", PAGES)
needs_grpcurl = pytest.mark.skipif(
    not shutil.which("grpcurl"), reason="grpcurl, which Debian lacks, is not on PATH"
)


class CodeBlock(NamedTuple):
    language: str
    file: str
    code: str


def parse_code_blocks(page):
    return [CodeBlock(*groups) for groups in FENCE_PATTERN.findall((ROOT / page).read_text())]


def read_prose(page):
    return FENCE_PATTERN.sub("", (ROOT / page).read_text())


def extract_code(page):
    """Returns each inline code span of `page`, and each line of a shell block."""
    scripts = "".join(block.code for block in parse_code_blocks(page) if block.language == "sh")
    return re.findall(r"`([^`]+)`", read_prose(page)) + scripts.replace("\\\n", "").splitlines()


def extract_scripts(page, grpcurl=False):
    scripts = [
        code for language, file, code in parse_code_blocks(page) if language == "sh" and not file
    ]
    return [code for code in scripts if grpcurl or not code.startswith("grpcurl")]


def run_scripts(cli, server, scripts):
    """Runs `scripts`. Returns a function from a substring of one script to that script's stdout."""
    (cli.directory / "examples").symlink_to(ROOT / "examples")
    environment = {**cli.environment, "no_proxy": "127.0.0.1"}
    environment["PATH"] = f"{BIN}:{environment['PATH']}"
    outputs = {}
    for code in scripts:
        script = code.replace("127.0.0.1:50051", server.address)
        script = script.replace("127.0.0.1:8080", server.http_address)
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=cli.directory,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, code + result.stderr
        outputs[code] = result.stdout

    def get_output(substring):
        [output] = [output for code, output in outputs.items() if substring in code]
        return output

    return get_output


@functools.cache
def collect_help(*command):
    """Returns the help texts of `command` and all its subcommands, keyed by argument tuple."""
    text = subprocess.check_output([BIN / command[0], *command[1:], "--help"], text=True)
    text = text.replace("SUBCOMMANDS:", "Subcommands:")  # Newer CLI11 prints it in upper case.
    subcommand_section = text.partition("\nSubcommands:\n")[2].partition("\n\n")[0]
    help_texts = {command: text}
    for name in re.findall(r"^  ([a-z]+)", subcommand_section, re.MULTILINE):
        help_texts |= collect_help(*command, name)
    return help_texts


def test_the_guide_runs_from_training_through_monitoring_to_rollback(cli, server):
    get_output = run_scripts(cli, server, extract_scripts("docs/guide.md"))

    assert "Out of fold: AUC" in get_output("model show")
    assert "debt_ratio" in get_output("model points")
    assert "<svg" in (cli.directory / "review.html").read_text()
    assert "credit@2 minus credit@1" in get_output("--time")
    assert "female" in get_output("--time")
    assert "R02: Too much existing debt" in get_output("--reasons")
    assert "buy_bureau" in get_output("--unfetched")
    assert "credit@2 minus credit@1" in get_output("--logged")
    assert "stable" in get_output("minrisk drift")
    assert "live,2,1,rollback" in get_output("model rollback")


@needs_grpcurl
def test_the_grpcurl_call_in_the_guide_returns_a_decision_with_reasons(cli, server):
    response = run_scripts(cli, server, extract_scripts("docs/guide.md", grpcurl=True))("grpcurl")

    assert '"action": "reject"' in response
    assert '"code": "R02"' in response


def test_the_scripts_of_the_readme_and_the_other_pages_run_in_sequence(cli, server):
    scripts = [code for page in PAGES if page != "docs/guide.md" for code in extract_scripts(page)]
    get_output = run_scripts(cli, server, scripts)

    assert "reason_1" in get_output("minrisk decide")
    assert "<svg" in (cli.directory / "credit.html").read_text()
    assert '"action":"approve"' in get_output("/v1/Decide")
    assert '"credit"' in get_output("/v1/ListModels")
    assert '"data":["approve"]' in get_output("/infer")


@each_page
def test_a_block_that_is_not_executed_quotes_an_example_or_names_its_test(page):
    for language, file, code in parse_code_blocks(page):
        if file:
            source = (ROOT / file).read_text()
            if "examples/" in file:
                assert " ".join(code.split()) in " ".join(source.split())
        else:
            assert language in ("sh", "text"), code
    # An indented block cannot name a file, so it may contain only ./dev commands.
    assert re.findall(r"\n\n {4}(?!\./dev )(.*)", read_prose(page)) == []


@pytest.mark.parametrize("page", [*PAGES, "examples/README.md"])
def test_every_link_resolves_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_prose(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, path


@each_page
def test_every_path_in_the_prose_exists(page):
    directories = "bench|client|core|deploy|examples|proto|scripts|server|tests"
    paths = re.findall(rf"`((?:{directories})/[a-z_./0-9]+)`", read_prose(page))

    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_every_command_and_flag_is_in_the_help(page):
    help_texts = collect_help("minrisk") | collect_help("minrisk-server")
    for code in extract_code(page):
        arguments = tuple(code.split())
        if code.startswith("--"):
            help_text = "".join(help_texts.values())
        elif commands := [each for each in help_texts if arguments[: len(each)] == each]:
            command = max(commands, key=len)
            help_text = help_texts[command]
            remaining = arguments[len(command) :]
            assert (
                "Subcommands:" not in help_text or not remaining or remaining[0].startswith("-")
            ), code
        else:
            continue
        assert set(re.findall(FLAG_PATTERN, code)) <= set(re.findall(FLAG_PATTERN, help_text)), code


@each_page
def test_every_environment_variable_and_dev_command_exists(page):
    text = (ROOT / page).read_text()
    help_text = "".join((collect_help("minrisk") | collect_help("minrisk-server")).values())
    dev_commands = re.findall(r"^run_([\w-]+)", (ROOT / "dev").read_text(), re.MULTILINE)

    assert set(re.findall(r"\bMINRISK_\w+", text)) <= set(re.findall(r"MINRISK_\w+", help_text))
    assert set(re.findall(r"\./dev ([a-z-]+)", text)) <= set(dev_commands)


def test_the_manual_documents_exactly_the_servers_metrics():
    documented = {
        name for page in PAGES for name in re.findall(r"`(minrisk_\w+)`", read_prose(page))
    }
    source = "".join(file.read_text() for file in (ROOT / "server").rglob("*") if file.is_file())

    assert documented == set(re.findall(r'"(minrisk_\w+)"', source)) - {
        "minrisk_schema"
    }  # SQL table.
