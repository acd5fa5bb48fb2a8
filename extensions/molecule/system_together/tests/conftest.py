import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[4] / "tests"
sys.path += [str(TESTS), str(TESTS / "simulator"), str(TESTS / "release")]
pytest.register_assert_rewrite("together_site")
