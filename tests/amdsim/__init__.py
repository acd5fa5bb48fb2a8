"""A simulated amdgpu driver: sysfs and KFD files that react to writes. It shares no code with the collection."""

from .boards import mi300a, mi300x, mi308x, navi, vega
from .host import AmdHost, build_shim

__all__ = ["AmdHost", "build_shim", "mi300a", "mi300x", "mi308x", "navi", "vega"]
