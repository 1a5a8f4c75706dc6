"""Benchmark results and their table formatting."""

import os
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path


@dataclass(frozen=True)
class Comparison:
    """The cost of one workload for minrisk and a reference, in the same run. Lower is better."""

    workload: str
    unit: str
    minrisk_result: float
    reference_name: str
    reference_result: float
    target_ratio: float | None

    def format_cells(self) -> list[str]:
        ratio = self.reference_result / self.minrisk_result
        target = ""
        if self.target_ratio is not None:
            target = f"{self.target_ratio:g}" + ("" if ratio >= self.target_ratio else ", missed")
        return [
            self.workload,
            self.unit,
            f"{self.minrisk_result:,.1f}",
            self.reference_name,
            f"{self.reference_result:,.1f}",
            f"{ratio:.2f}",
            target,
        ]


def format_table(comparisons: list[Comparison]) -> str:
    header = ["work", "unit", "minrisk", "reference", "reference cost", "ratio", "target"]
    return format_rows([header, *(comparison.format_cells() for comparison in comparisons)])


def format_rows(rows: list[list[str]]) -> str:
    """Formats `rows` as a Markdown table with aligned columns. `rows[0]` is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in rows)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("numpy", "scipy", "scikit-learn", "lightgbm", "onnxruntime", "faiss-cpu")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{model[1] if model else os.uname().machine}, {os.cpu_count()} cores; {versions}"
