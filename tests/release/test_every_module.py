"""Each module that runs on a host loads and reads its options, with this ansible-core and this host's Python."""

import pytest
from source_tree import PROJECT

MODULES = [path.stem for path in sorted(PROJECT.glob("plugins/modules/*.py")) if "def main(" in path.read_text()]


@pytest.mark.parametrize("module", MODULES)
def test_a_module_refuses_an_option_that_it_does_not_have(run_module, host, module):
    result = run_module(host, module, no_such_option=True)

    assert result["failed"]
    assert result["msg"].startswith(("Unsupported parameters", "missing required", "one of the following is required"))
    assert host.journal() == []
