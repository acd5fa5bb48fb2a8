"""Sets up and inspects hosts for the simulated NVML. See ../README.md."""

from gpusim.host import Host
from gpusim.models import MIG_MODELS, MODELS

__all__ = ["MIG_MODELS", "MODELS", "Host"]
