import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "system_sites" / "tests"))
pytest.register_assert_rewrite("running_site")
