"""Invariants of every command, enumerated recursively from --help."""

import re


def list_leaf_commands(cli, *path):
    """Yields the path and help text of each leaf command under `path`."""
    text = cli(*path, "--help").stdout
    subcommand_sections = re.split(r"^subcommands:$", text, flags=re.IGNORECASE | re.MULTILINE)[1:]
    if not subcommand_sections:
        yield path, text
        return
    for name in re.findall(r"^  ([a-z]+)  ", subcommand_sections[0], re.MULTILINE):
        yield from list_leaf_commands(cli, *path, name)


def test_every_command_has_an_example_and_every_list_command_supports_json(cli):
    help_texts = dict(list_leaf_commands(cli))

    assert {("train",), ("model", "list"), ("job", "list")} <= help_texts.keys()
    for path, text in help_texts.items():
        assert f"minrisk {' '.join(path)}" in text.partition("Example:")[2], path
        if path[-1] in {"list", "show", "history", "audit"}:
            assert "--json" in text or "as JSON" in text.splitlines()[0], path
