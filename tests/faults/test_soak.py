import subprocess
import sys
from pathlib import Path

SOAK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def test_a_short_soak_loses_nothing():
    done = subprocess.run([sys.executable, SOAK, "--moments", "6"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| worker | 1 |" in done.stdout and "| mirror | 1 |" in done.stdout
    assert "nothing lost, nothing counted twice" in done.stdout
