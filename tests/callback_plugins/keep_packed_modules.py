"""Keeps the modules that Ansible has packed for the next run of the same source.

Ansible parses every file that a module imports, once in each run, which is a quarter of a short run's cost. Its own
cache ends with the run. A run of any copy of the collection but the checkout is left alone.
"""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ansible import constants, modules, release
from ansible.plugins.callback import CallbackBase

PROJECT = Path(__file__).resolve().parents[2]
COLLECTION = "ansible_collections.slicewise.gpu"
STORE = PROJECT / ".build" / "cache" / "modules" / f"{release.__version__}-{sys.implementation.cache_tag}"


def uses_checkout():
    try:
        return Path(import_module(COLLECTION).__path__[0]).resolve() == PROJECT
    except ImportError:
        return False


def source_digest():
    digest = hashlib.sha256((PROJECT / "meta" / "runtime.yml").read_bytes())
    for path in sorted((PROJECT / "plugins").glob("module*/**/*.py")):
        digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest()[:16]


def is_kept(packed):
    """Whether the digest or Ansible's version covers that file. A test's own module may differ in the next run."""
    package, _dot, name = packed.name.partition("-")[0].rpartition(".")
    is_builtin = package == "ansible.modules" and Path(modules.__file__).with_name(f"{name}.py").exists()
    is_complete = not packed.name.endswith((".lock", "-part"))
    return is_complete and (is_builtin or package == f"{COLLECTION}.plugins.modules")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "keep_packed_modules"

    _cache = Path(constants.DEFAULT_LOCAL_TMP) / "ansiballz_cache"
    _kept = None

    def v2_playbook_on_start(self, playbook):
        if self._kept or not uses_checkout():
            return
        self._kept = STORE / source_digest()
        self._kept.mkdir(parents=True, exist_ok=True)
        for outdated in set(STORE.iterdir()) - {self._kept}:
            shutil.rmtree(outdated, ignore_errors=True)
        self._cache.mkdir(exist_ok=True)
        for packed in filter(is_kept, self._kept.iterdir()):
            (self._cache / packed.name).symlink_to(packed)

    def v2_playbook_on_stats(self, stats):
        if not self._kept or self._kept.name != source_digest():
            return
        for packed in self._cache.iterdir():
            if is_kept(packed) and not packed.is_symlink():
                with suppress(FileNotFoundError):  # A run of newer source has removed the folder.
                    partial = shutil.copy(packed, self._kept / f"{os.getpid()}-part")
                    os.replace(partial, self._kept / packed.name)
