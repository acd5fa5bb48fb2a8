"""What Slurm jobs hold, as told by their processes on the host."""

import pytest
from gpusim import files
from gpusim.workloads import add_slurm_job, slurm_gpus

START = 1_800_000_000


def everything(host):
    return {host.uuid(0, 0), host.uuid(0, 4, 0), host.uuid(0, 4, 1), host.uuid(1)}


def write_gres_conf(host, text):
    (host.root / "etc/slurm").mkdir()
    (host.root / "etc/slurm/gres.conf").write_text(text)


def test_a_job_holds_the_slice_that_it_was_told_of_and_says_who_and_until_when(host, held):
    about = {"SLURM_JOB_NAME": "fold", "SLURM_JOB_USER": "ml", "SLURM_JOB_START_TIME": str(START)}
    add_slurm_job(host, 12, {**slurm_gpus((2, host.uuid(0, 4, 1))), **about, "SLURM_JOB_END_TIME": str(START + 60)})
    assert held() == {host.uuid(0, 4, 1): ["Slurm job 12 (fold, user ml, until 2027-01-15T08:01:00Z)"]}


def test_a_job_without_a_limit_has_no_end(host, held):
    times = {"SLURM_JOB_START_TIME": str(START), "SLURM_JOB_END_TIME": str(START + 365 * 24 * 3600)}
    add_slurm_job(host, 12, {**slurm_gpus((0, host.uuid(1))), **times})
    assert held() == {host.uuid(1): ["Slurm job 12 (user root)"]}


def test_a_batch_job_without_gpus_holds_none(host, held):
    add_slurm_job(host, 12, {})
    assert held() == {}


@pytest.mark.parametrize(
    ("step", "variables"),
    [
        ("extern", None),
        ("batch", None),
        ("0", {}),  # The job may have more than this step was given.
        ("batch", {"SLURM_GPUS_ON_NODE": "1"}),
        ("batch", slurm_gpus((1, "0"))),  # A number cannot be told among slices.
    ],
)
def test_a_job_whose_devices_cannot_be_told_holds_all_that_it_could_have(host, held, step, variables):
    write_gres_conf(host, "AutoDetect=nvml\n")
    add_slurm_job(host, 12, variables, step)
    assert set(held()) == everything(host)


def test_an_orphan_that_a_step_has_taken_in_does_not_speak_for_the_job(host, held):
    add_slurm_job(host, 12, slurm_gpus((0, host.uuid(1))))
    files.add_process(host.root, 705, "daemon", None, [], parent=700, environment={"SLURM_JOB_ID": "12"})
    assert list(held()) == [host.uuid(1)]


@pytest.mark.parametrize(
    ("gres_conf", "gpus"),
    [
        ("AutoDetect=nvml\n", [1]),
        ("NodeName=node[1-4] Name=gpu File=/dev/nvidia[0-2]\nNodeName=big Name=gpu File=/dev/nvidia7\n", [1]),
        ("Name=gpu File=/dev/nvidia1\nName=gpu File=/dev/nvidia2\nName=gpu File=/dev/nvidia0\n", [1, 2]),
        ("Name=gpu File=/dev/nvidia[1-2]\n", [0, 1, 2]),
        ("AutoDetect=rsmi\nName=gpu File=/dev/nvidia[0-2]\n", [0, 1, 2]),
        ("AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-2]\n", [1]),
        (None, [0, 1, 2]),
    ],
)
def test_a_number_tells_a_whole_gpu_only_where_it_is_plain(make_host, enter_host, held, gres_conf, gpus):
    host = enter_host(make_host(*["a100-80gb"] * 3))
    if gres_conf:
        write_gres_conf(host, gres_conf)
    add_slurm_job(host, 12, slurm_gpus((1, "0")))
    assert list(held()) == [host.uuid(index) for index in gpus]


def test_a_jobs_name_cannot_reach_the_terminal(host, held):
    add_slurm_job(host, 12, {**slurm_gpus((0, host.uuid(1))), "SLURM_JOB_NAME": "a\x1b[2J\nb"})
    assert held() == {host.uuid(1): ["Slurm job 12 (a?[2J?b, user root)"]}
