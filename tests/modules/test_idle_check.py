"""The check that stands before every reboot. It writes nothing, so its result is all there is to check."""

import pytest
from mig_checks import refused, unchanged


@pytest.fixture
def host(make_host, run_module):
    host = make_host("a100-80gb", "a100-80gb")
    host.seed(0, "3g@0")
    unchanged(run_module, host, "gpu_restore", state="idle")
    return host


def test_a_lost_gpu_is_not_taken_for_idle(host, run_module):
    host.configure_gpu(1, lost=True)
    refused(run_module, host, "gpu_restore", "driver", "GPU 1", state="idle")


def test_a_driver_that_does_not_answer_is_not_taken_for_idle(host, run_module):
    host.set_driver("mismatched")
    refused(run_module, host, "gpu_restore", "driver", state="idle")
