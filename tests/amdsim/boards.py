"""The boards that a simulated host can hold. All values are synthetic. Keywords override any field."""

GIB = 1024**3


def _board(defaults, overrides):
    board = {
        "address": None,  # The host gives out addresses and unique ids.
        "unique_id": True,
        "driver": "amdgpu",
        "class": 0x030000,
        "revision": 0x00,
        "subsystem": (0x1002, 0x0C34),
        "product_name": None,
        "serial": None,  # Only some server boards tell it.
        "link": ("16.0 GT/s PCIe", 16),
        "temperatures": {"edge": 41000, "junction": 44000, "mem": 39000},
        "power": {"power1_average": 23_000_000},
        "pwm": None,
        "hwmon_clocks": True,
        "load": 0,
        "xccs": 1,
        "compute": None,
        "memory": None,
        "memory_modes": None,
        "apu": False,
        "guest": False,  # An SR-IOV function sees its mode and cannot set it.
        "suspended": False,
        "in_reset": False,
        "in_kfd": True,
        **defaults,
    }
    unknown = set(overrides) - set(board)
    if unknown:
        raise TypeError(f"no such board field: {sorted(unknown)}")
    return {**board, **overrides}


def vega(**overrides):
    """A Radeon RX Vega 64: a fan, no product name, and clocks only in the power-play tables."""
    defaults = {
        "device": 0x687F,
        "revision": 0xC1,
        "vbios": "113-D0500100-103",
        "link": ("8.0 GT/s PCIe", 16),
        "vram": 8176 * 1024**2,
        "power_cap": 220_000_000,
        "pwm": 51,
        "clocks": (852, 167),
        "hwmon_clocks": False,
    }
    return _board(defaults, overrides)


def navi(**overrides):
    """A Radeon RX 6700 XT, which has no unique id."""
    defaults = {
        "device": 0x73DF,
        "revision": 0xC1,
        "unique_id": None,
        "vbios": "113-D5121100-101",
        "vram": 12272 * 1024**2,
        "power_cap": 186_000_000,
        "pwm": 0,
        "clocks": (500, 96),
    }
    return _board(defaults, overrides)


def mi300x(**overrides):
    """An Instinct MI300X: eight XCCs, no edge sensor, and power under the newer name."""
    defaults = {
        "device": 0x74A1,
        "class": 0x120000,
        "subsystem": (0x1002, 0x74A1),
        "product_name": "AMD Instinct MI300X OAM",
        "vbios": "113-M3000100-102",
        "link": ("32.0 GT/s PCIe", 16),
        "vram": 192 * GIB,
        "temperatures": {"junction": 47000, "mem": 40000},
        "power": {"power1_input": 139_000_000},
        "power_cap": 750_000_000,
        "clocks": (132, 900),
        "xccs": 8,
        "compute": "SPX",
        "memory": "NPS1",
    }
    return _board(defaults, overrides)


def mi308x(**overrides):
    return mi300x(**{"device": 0x74A2, "product_name": "AMD Instinct MI308X OAM", "xccs": 4, **overrides})


def mi300a(**overrides):
    defaults = {"device": 0x74A0, "product_name": "AMD Instinct MI300A", "xccs": 6, "vram": 96 * GIB, "apu": True}
    return mi300x(**{**defaults, **overrides})
