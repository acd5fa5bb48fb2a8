"""Hand the core's errors to Ansible's templating."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from ansible.errors import AnsibleFilterError

from ..module_utils._core.base.errors import GpuError


@contextmanager
def as_filter_errors() -> Iterator[None]:
    try:
        yield
    except GpuError as error:
        raise AnsibleFilterError(str(error)) from None
