"""Each spelling of a device protects it or is refused."""

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid


@pytest.mark.parametrize(
    "spell",
    [
        lambda uuid: uuid[:12],
        lambda uuid: uuid[:13],
        lambda uuid: uuid[:20].upper(),
        lambda uuid: uuid[:4] + uuid[4:].replace("-", ""),
        lambda uuid: f"GPU-{uuid[4:]}",
    ],
)
def test_a_uuid_protects_its_slice_however_cuda_would_take_it(host, held, spell):
    assert list(held(protect=[spell(host.uuid(0, 4, 1))])) == [host.uuid(0, 4, 1)]


@pytest.mark.parametrize("length", [12, 40])
def test_the_form_of_old_drivers_protects_the_slice_with_those_ids(host, held, length):
    instance = host.gpus()[0]["instances"][1]
    assert list(held(protect=[f"MIG-{host.uuid(0)[:length]}/{instance['id']}/1"])) == [host.uuid(0, 4, 1)]


def test_a_start_that_several_share_protects_them_all(host, held):
    uuids = [host.uuid(0, 0), host.uuid(0, 4, 0), host.uuid(0, 4, 1)]
    for uuid in uuids:
        assert set(held(protect=uuid[:5])) == {other for other in uuids if other[:5] == uuid[:5]}


@pytest.mark.parametrize("text", ["0", "0:1", "MIG-", "all", "0000:07:00.0", "nvidia.com/gpu=0:1", "MIG-" + "a" * 33])
def test_any_other_name_is_refused(host, held, text):
    with pytest.raises(Invalid, match="Give the names of slices, or UUIDs"):
        held(protect=[text])
