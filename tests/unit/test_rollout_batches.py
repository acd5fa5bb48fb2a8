import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.plugin_utils._rollout.batches import batch_sizes


@pytest.mark.parametrize(
    ("serial", "sizes"),
    [
        (None, [1, 5]),
        ("  ", [1, 5]),
        (3, [3]),
        ("3\r\n", [3]),
        ([1, "25%"], [1, 12]),
        ("1, 25 %", [1, 12]),
        ('[1, "25%"]', [1, 12]),
        ("1%", [1]),
    ],
)
def test_batch_sizes_of_fifty_hosts(serial, sizes):
    assert batch_sizes(serial, 50) == sizes


@pytest.mark.parametrize("serial", [0, "-1", "1.5", "all", "0%"])
def test_a_size_that_could_mean_every_host_is_refused(serial):
    with pytest.raises(Invalid, match="gpu_serial"):
        batch_sizes(serial, 50)
