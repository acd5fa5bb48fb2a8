import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[4] / "tests"
sys.path += [str(TESTS), str(TESTS / "simulator")]
