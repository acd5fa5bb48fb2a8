import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.dcgm.packages import package_names, repository


@pytest.mark.parametrize(
    ("name", "like", "version", "machine", "folder", "key"),
    [
        ("ubuntu", "debian", "22.04", "x86_64", "ubuntu2204/x86_64", "3bf863cc"),
        ("ubuntu", "debian", "24.04", "aarch64", "ubuntu2404/sbsa", "3bf863cc"),
        ("ubuntu", "debian", "26.04", "x86_64", "ubuntu2604/x86_64", "60DF8A40"),
        ("debian", "", "12", "x86_64", "debian12/x86_64", "3bf863cc"),
        ("debian", "", "13", "x86_64", "debian13/x86_64", "8793F200"),
        ("rhel", "fedora", "8.10", "x86_64", "rhel8/x86_64", "D42D0685"),
        ("rocky", "rhel centos fedora", "9.4", "aarch64", "rhel9/sbsa", "D42D0685"),
        ("ol", "fedora", "9.4", "x86_64", "rhel9/x86_64", "D42D0685"),
        ("almalinux", "rhel centos fedora", "10.0", "x86_64", "rhel10/x86_64", "CDF6BA43"),
    ],
)
def test_the_repository_follows_distribution_and_architecture(name, like, version, machine, folder, key):
    found = repository(" http://mirror.test/cuda/ ", {"ID": name, "ID_LIKE": like, "VERSION_ID": version}, machine)
    url = f"http://mirror.test/cuda/{folder}"
    assert found == {"repository_url": url, "key_url": f"{url}/{key}.pub"}


@pytest.mark.parametrize(
    ("release", "machine"),
    [({"ID": "arch"}, "x86_64"), ({"ID": "debian"}, "x86_64"), ({"ID": "debian", "VERSION_ID": "12"}, "riscv64")],
)
def test_other_systems_need_a_repository_of_their_own(release, machine):
    with pytest.raises(Invalid, match="dcgm_repository"):
        repository("http://mirror.test", release, machine)
    assert repository("", release, machine)["repository_url"] == ""


def test_dcgm_4_follows_the_driver_and_has_profiling():
    assert package_names(4, "package", "12.4") == [
        "datacenter-gpu-manager-4-cuda12",
        "datacenter-gpu-manager-4-proprietary",
        "datacenter-gpu-manager-exporter",
    ]
    assert package_names(4, "none", "13.0") == [
        "datacenter-gpu-manager-4-cuda13",
        "datacenter-gpu-manager-4-proprietary",
    ]
    assert package_names(3, "container", None) == ["datacenter-gpu-manager"]


@pytest.mark.parametrize(("version", "cuda"), [(3, "12.4"), (4, "10.2"), (4, None)])
def test_what_cannot_work_is_refused(version, cuda):
    with pytest.raises(Invalid):
        package_names(version, "package", cuda)


@pytest.mark.parametrize(
    ("cuda", "generations", "builds"),
    [("13.0", [4], ["12"]), ("13.0", [6], ["13"]), ("13.0", [9, 5], ["12", "13"]), ("11.4", [5], ["11"])],
)
def test_gpus_before_turing_get_no_build_above_cuda_12(cuda, generations, builds):
    assert [name.rpartition("cuda")[2] for name in package_names(4, "none", cuda, generations)[:-1]] == builds
