"""Runs the named speed suites (all by default), or the `quality` or `width` suite."""

import sys
import tempfile
from pathlib import Path

from bench import (
    commands,
    fitting,
    python_client,
    quality,
    scale,
    scoring,
    servers,
    service,
    startup,
    training_width,
    width,
)
from bench.report import describe_machine, format_table

SUITES = {
    "scoring": scoring.run_suite,
    "kernels": scoring.measure_kernels,
    "fitting": fitting.run_suite,
    "scale": scale.run_suite,
    "service": service.run_suite,
    "servers": servers.run_suite,
    "startup": startup.run_suite,
    "commands": commands.run_suite,
    "python": python_client.run_suite,
}
# Suites that run only when named on the command line.
SLOW_SUITES = {"scale"}


def main(suite_names: list[str]) -> None:
    for name in suite_names:
        if name not in SUITES:
            sys.exit(f'Unknown suite "{name}". Valid suites: {", ".join(SUITES)}.')
    comparisons = []
    with tempfile.TemporaryDirectory() as temp_directory:
        for name in suite_names or [name for name in SUITES if name not in SLOW_SUITES]:
            for comparison in SUITES[name](Path(temp_directory)):
                print(f"measured: {comparison.workload}", file=sys.stderr)
                comparisons.append(comparison)
    print(describe_machine(), format_table(comparisons), sep="\n\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["quality"]:
        quality.main(sys.argv[2:])
    elif sys.argv[1:2] == ["width"]:
        width.main(sys.argv[2:])
        training_width.main(sys.argv[2:])
    else:
        main(sys.argv[1:])
