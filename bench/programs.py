"""Runs the C++ programs, which exchange protobuf messages with the suites as JSON files."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

BIN = Path(os.environ["MINRISK_BIN"])


def run_program(program: str, *arguments: object) -> str:
    """Returns the stdout of `program`. Exits with its stderr if it fails."""
    result = subprocess.run([BIN / program, *map(str, arguments)], text=True, capture_output=True)
    if result.returncode != 0:
        raise SystemExit(f"{program} failed with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def write_json(path: Path, message: dict[str, Any]) -> Path:
    path.write_text(json.dumps(message))
    return path
