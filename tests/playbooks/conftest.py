import shlex

import pytest
from gpusim import files
from gpusim.twin import gate


@pytest.fixture
def add(fleet, make_host):
    """add("node1", **variables) gives an A30 host that wants all-balanced, with no services and no boot unit."""

    def add_host(name, model="a30", **variables):
        defaults = {"mig_layout": "all-balanced", "mig_services": [], "mig_persist": False}
        return fleet.add(name, make_host(model), **{**defaults, **variables})

    return add_host


@pytest.fixture
def unreachable(tmp_path):
    """The variables of a host whose ssh fails as a real one does, without any network."""
    files.write_script(tmp_path / "ssh", "#!/bin/sh\necho 'No route to host' >&2\nexit 255\n")
    return {"ansible_connection": "ssh", "ansible_ssh_executable": str(tmp_path / "ssh")}


@pytest.fixture
def rebootable():
    """rebootable(host) gives the variables of a connection on which a reboot resets the simulated GPUs."""

    def connection(node):
        path = f"import runpy, sys; sys.path.insert(0, {str(files.PACKAGE.parent)!r})"
        script = f"{path}; runpy.run_path({gate.__file__!r}, run_name='__main__')"
        command = shlex.join([str(node.python), "-c", script, str(node.folder)])
        files.write_script(node.folder / "ssh", f'#!/bin/sh\nexec {command} "$@"\n')
        return {"ansible_connection": "ssh", "ansible_ssh_executable": str(node.folder / "ssh")}

    return connection
