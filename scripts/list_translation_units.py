#!/usr/bin/env python3
"""list_translation_units.py BUILD_DIRECTORY FILE...

Prints the build's translation units that contain any of the source files, largest first.
Fails if a file is in none of them.
"""

import json
import re
import sys
from pathlib import Path


def list_sources(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit.resolve()}
    return {Path(path).resolve() for path in re.findall(r'#include "(.+)"', unit.read_text())}


def main(build_directory: str, *files: str) -> None:
    commands = json.loads(Path(build_directory, "compile_commands.json").read_text())
    selected = {Path(file).resolve() for file in files}
    sizes: dict[Path, int] = {}
    for command in commands:
        unit = Path(command["file"])
        sources = list_sources(unit)
        if sources & selected:
            sizes[unit] = sum(source.stat().st_size for source in sources)
    if missing := selected.difference(*map(list_sources, sizes)):
        sys.exit(f"No target of {build_directory} compiles: {', '.join(map(str, sorted(missing)))}")
    for unit in sorted(sizes, key=sizes.__getitem__, reverse=True):
        print(unit)


if __name__ == "__main__":
    main(*sys.argv[1:])
