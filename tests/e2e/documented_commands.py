"""Runs the shell code blocks in docs/operations.md."""

import os
import re
import subprocess

from conftest import BIN, ROOT


def run_documented_block(text, directory, **variables):
    """Runs the one block that contains `text`, with `variables` in its environment."""
    markdown = (ROOT / "docs/operations.md").read_text()
    blocks = re.findall(r"```sh tests/e2e/\S+\n(.*?)```", markdown, re.DOTALL)
    [block] = [block for block in blocks if text in block]
    environment = os.environ | variables | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", block], cwd=directory, env=environment, check=True)
