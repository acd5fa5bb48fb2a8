"""Runs the collection's modules for tests at the cost of a fork each, where ansible-playbook costs a second.

The server imports a module once and never loads a driver. Each call runs in a child of its own, which
may load an old driver or be killed.
"""

import ctypes
import importlib
import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import traceback

PACKAGE = "ansible_collections.slicewise.gpu.plugins.modules"
RETRIES = "ansible_collections.slicewise.gpu.plugins.module_utils._core.nvidia.in_use"
TIMEOUT_SECONDS = 120


class ModuleServer:
    def __init__(self, collections):
        self._process = subprocess.Popen(
            [os.environ.get("GPUSIM_MODULE_PYTHON") or os.environ.get("GPUSIM_PYTHON") or sys.executable, __file__],
            env={**os.environ, "PYTHONPATH": os.pathsep.join([str(collections), sysconfig.get_path("purelib")])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, host, module, /, check=False, diff=False, env=None, **options):
        """Return the module's result, or {"killed": True}. A traceback or stray output fails the test."""
        request = {
            "module": module,
            "options": {**options, "_ansible_check_mode": check, "_ansible_diff": diff},
            "library": str(host.library),
            "env": {
                "GPUSIM_STATE": str(host.folder),
                "LD_LIBRARY_PATH": str(host.library.parent),
                "SLICEWISE_ROOT": str(host.root),
                "PATH": str(host.bin),
                **(env or {}),
            },
        }
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if answer["status"] == -signal.SIGKILL:
            return {"killed": True}
        assert answer["status"] in (0, 1), answer["output"]
        assert answer["output"].lstrip().startswith("{"), answer["output"]
        result = json.loads(answer["output"])
        result.pop("invocation", None)
        result["warnings"] = [_warning_text(warning) for warning in result.get("warnings", [])]
        return {"changed": False, "failed": False, **result}

    def signal(self, number):
        """Send a signal to the module that is running and to the processes that it has started."""
        for pid in _descendants(self._process.pid):
            os.kill(pid, number)

    def close(self):
        self._process.communicate()


def _descendants(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        children = [int(child) for child in file.read().split()]
    return [one for child in children for one in (child, *_descendants(child))]


def _warning_text(warning):
    return warning["event"]["msg"] if isinstance(warning, dict) else warning


def _run_child(request, output):
    from ansible.module_utils import basic

    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    signal.alarm(TIMEOUT_SECONDS)
    os.environ.update(request["env"])
    basic._ANSIBLE_ARGS = json.dumps({"ANSIBLE_MODULE_ARGS": {**request["options"], "_ansible_no_log": True}}).encode()
    basic._ANSIBLE_PROFILE = "legacy"
    status = 2
    try:
        if os.path.getsize(request["library"]):  # It is empty on a host whose driver comes in a pod.
            ctypes.CDLL(request["library"])  # pynvml asks for the bare name and gets the library already loaded
        else:
            sys.modules["pynvml"].CDLL = lambda _name: ctypes.CDLL(request["library"])
        if RETRIES in sys.modules:
            sys.modules[RETRIES].sleep = lambda _seconds: None  # A passing client counts refusals, and not seconds.
        importlib.import_module(f"{PACKAGE}.{request['module']}").main()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(status)


def _serve():
    importlib.import_module("pynvml")
    for line in sys.stdin:
        request = json.loads(line)
        with tempfile.TemporaryFile("w+") as output:
            try:
                importlib.import_module(f"{PACKAGE}.{request['module']}")
            except Exception:
                print(json.dumps({"status": 2, "output": traceback.format_exc()}), flush=True)
                continue
            child = os.fork()
            if not child:
                _run_child(request, output)
            ending = os.waitpid(child, 0)[1]
            status = -os.WTERMSIG(ending) if os.WIFSIGNALED(ending) else os.WEXITSTATUS(ending)
            output.seek(0)
            print(json.dumps({"status": status, "output": output.read()}), flush=True)


if __name__ == "__main__":
    _serve()
