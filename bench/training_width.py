"""Times training and evaluation of each family by rows, features, classes and missing values."""

import sys
import tempfile
from pathlib import Path

from bench.report import describe_machine, format_rows
from bench.trainer import TrainingTimer
from bench.width import FAMILIES, DataShape, format_duration

COLUMNS = {
    "100 rows": (DataShape(), 100),
    "10,000 rows": (DataShape(), 10_000),
    "100,000 rows": (DataShape(), 100_000),
    "3 features": (DataShape(feature_count=3), 10_000),
    "200 features": (DataShape(feature_count=200), 10_000),
    "26 classes": (DataShape(class_count=26), 10_000),
    "missing": (DataShape(missing_fraction=0.2), 10_000),
}


def measure_family(name: str, temp_directory: Path) -> list[list[str]]:
    text = name == "text"
    options = {"label": "y"} | ({"text": ["text"]} if text else {"family": name})
    lines = {workload: [name, workload] for workload in ("Train", "Evaluate")}
    for base_shape, count in COLUMNS.values():
        shape = DataShape(
            base_shape.feature_count, base_shape.class_count, base_shape.missing_fraction, text
        )
        trainer = TrainingTimer(shape.draw_rows(count, seed=1), temp_directory)
        for workload, cells in lines.items():
            cells.append(format_duration(1e3 * trainer.time_workload(workload, options).cpu))
    print(f"measured: {name}", file=sys.stderr)
    return list(lines.values())


def main(families: list[str]) -> None:
    """Measures `families` (all if empty) with their default settings."""
    lines = [["family", "CPU ms", *COLUMNS]]
    with tempfile.TemporaryDirectory() as temp_directory:
        for name in families or [*FAMILIES, "text"]:
            lines += measure_family(name, Path(temp_directory))
    print(describe_machine(), format_rows(lines), sep="\n\n")
