import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_generator_reproduces_the_committed_csv():
    generated = subprocess.check_output([sys.executable, EXAMPLES / "generate_credit.py"])

    assert generated.splitlines() == (EXAMPLES / "credit.csv").read_bytes().splitlines()
