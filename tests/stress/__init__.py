"""Stress tests of the executables under failure and overload. docs/operations.md describes them.

They run in short mode with the other tests, and in full mode with `./dev stress`.
"""

import sys
from pathlib import Path

# The stress tests reuse the end-to-end tests' server fixtures and client.
sys.path.append(str(Path(__file__).parent.parent / "e2e"))
