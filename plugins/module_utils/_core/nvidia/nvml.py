"""A session with NVML, whose errors come out in the operator's terms."""

from __future__ import annotations

import ctypes
import importlib
import os
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Iterator

from ..base import driver_root
from ..base.errors import DriverError
from ..base.host import host_path, read_text

INVALID_ARGUMENT = 2
NOT_SUPPORTED = 3
NO_PERMISSION = 4
NOT_FOUND = 6
NOT_LOADED = 9
LIBRARY_NOT_FOUND = 12
FUNCTION_NOT_FOUND = 13
NEEDS_RESET = 16
MISMATCH = 18
IN_USE = 19

_REMEDIES = {
    NO_PERMISSION: "This needs root: run it with `become: true`.",
    NOT_LOADED: "The NVIDIA driver is not loaded: install it, or load the `nvidia` kernel module.",
    LIBRARY_NOT_FOUND: "The NVIDIA driver is not installed: libnvidia-ml.so.1 was not found.",
    FUNCTION_NOT_FOUND: "The NVIDIA driver lacks this call: release R470 or later is needed.",
    15: "The GPU has fallen off the bus: see `dmesg`, and reboot the host.",
    NEEDS_RESET: "Reset the GPU, or reboot the host.",
    MISMATCH: "The driver's packages and its loaded kernel module differ in version: reboot the host.",
}
_NEEDS_BINDING = "Install nvidia-ml-py 12.550.52 or later on the controller: `pip install -U nvidia-ml-py`."


class NvmlError(DriverError):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class Nvml:
    """Calls pynvml's functions by name, without the `nvml` prefix."""

    def __init__(self) -> None:
        self.known: dict[int, Any] = {}  # What need not be asked again while NVML is open, by the GPU's index.
        try:
            self.binding: Any = importlib.import_module("pynvml")
        except ImportError:
            raise NvmlError(
                f"Neither the controller nor the host has pynvml. {_NEEDS_BINDING}", LIBRARY_NOT_FOUND
            ) from None

    def call(self, name: str, *arguments: Any, **options: Any) -> Any:
        function = getattr(self.binding, f"nvml{name}", None)
        if function is None:
            raise NvmlError(f"This pynvml lacks nvml{name}. {_NEEDS_BINDING}", FUNCTION_NOT_FOUND)
        try:
            return function(*arguments, **options)
        except self.binding.NVMLError as error:
            message = f"nvml{name} failed: {str(error).rstrip('.')}. {_REMEDIES.get(error.value, '')}"
            raise NvmlError(message.strip(), error.value) from None

    def ask(self, name: str, *arguments: Any, absent: tuple[int, ...] = (NOT_SUPPORTED,), **options: Any) -> Any:
        """Call, and return None for the errors that only mean "there is no such thing"."""
        try:
            return self.call(name, *arguments, **options)
        except NvmlError as error:
            if error.code in absent:
                return None
            raise

    def reading(self, name: str, *arguments: Any) -> Any:
        """Call for a value that no decision rests on; None if it is unavailable for any reason."""
        with suppress(NvmlError):
            return self.call(name, *arguments)
        return None

    def cuda_version(self) -> str | None:
        number = self.reading("SystemGetCudaDriverVersion")
        return f"{number // 1000}.{number % 1000 // 10}" if number else None

    def require(self, *symbols: str) -> None:
        """Find out before the first write that the driver has the calls for the last one."""
        missing = [symbol for symbol in symbols if not hasattr(self.binding.nvmlLib, symbol)]
        if missing:
            version = self.reading("SystemGetDriverVersion")
            raise DriverError(f"NVIDIA driver {version} lacks {', '.join(missing)}. Release R470 or later is needed.")


@contextmanager
def session() -> Iterator[Nvml]:
    nvml = Nvml()
    if root := driver_root.find():
        if driver_root.arrival() is None:
            raise driver_root.not_ready()
        nvml.binding.nvmlLib = nvml.binding.nvmlLib or _load(root.library)
    try:
        nvml.call("Init")
    except NvmlError as error:
        if _is_to_come(error):
            raise driver_root.not_ready() from None
        raise
    try:
        yield nvml
    finally:
        nvml.reading("Shutdown")


@contextmanager
def optional_session() -> Iterator[Nvml | None]:
    """A session, or None on a host that has no NVIDIA GPU at all."""
    with ExitStack() as stack:
        try:
            nvml = stack.enter_context(session())
        except NvmlError as error:
            if not means_no_gpus(error):
                raise
            nvml = None
        yield nvml


def means_no_gpus(error: NvmlError) -> bool:
    """Whether the error only means that the host has no NVIDIA card. Its image may well have the libraries."""
    return error.code in (LIBRARY_NOT_FOUND, NOT_LOADED) and not any(
        read_text(device / "vendor") == "0x10de" and (read_text(device / "class") or "").startswith("0x03")
        for device in host_path("/sys/bus/pci/devices").glob("*")
    )


def _is_to_come(error: NvmlError) -> bool:
    """The host may have a stray copy of the library. With a driver of its own, it has the operator's folder too."""
    if error.code not in (LIBRARY_NOT_FOUND, NOT_LOADED, MISMATCH):
        return False
    has_operator = error.code == LIBRARY_NOT_FOUND and host_path(driver_root.STATUS_FOLDER).is_dir()
    return driver_root.has_pod() or ((has_operator or driver_root.is_watched()) and not means_no_gpus(error))


def _load(library: str) -> ctypes.CDLL:
    """Load a copy in memory, since a mapped file would keep the driver's root busy for as long as we live."""
    with suppress(AttributeError, OSError), open(os.memfd_create("libnvidia-ml"), "wb") as copy:
        copy.write(host_path(library).read_bytes())
        copy.flush()
        return ctypes.CDLL(f"/proc/self/fd/{copy.fileno()}")
    try:
        return ctypes.CDLL(str(host_path(library)))
    except OSError as error:
        raise DriverError(f"The driver's library {library} cannot be loaded on this host: {error}") from None


def text(value: str | bytes) -> str:
    """Decode a string from NVML, which older releases of pynvml give as bytes."""
    return value.decode() if isinstance(value, bytes) else value
