"""The pytest plugin of the system scenarios."""

import os
from pathlib import Path

import pytest

from .lab import Lab


@pytest.fixture(scope="module")
def lab(request):
    """The lab of the scenario that the test belongs to. Molecule, or `run.py --up`, has started it."""
    scenario = next(folder for folder in Path(request.path).parents if (folder / "molecule.yml").exists())
    found = Lab.of_scenario(scenario)
    if not found.inventory.exists():
        pytest.fail(f"The lab is not up. Run: python tests/system/run.py --up {os.path.basename(scenario)}")
    return found
