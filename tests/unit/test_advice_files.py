"""The file of gpu_advise_jobs. files/sacct-*.txt are what real releases of Slurm printed."""

import base64
import gzip
import json
from datetime import datetime, timezone
from pathlib import Path

import pytest
from ansible_collections.slicewise.gpu.plugins.module_utils._core.base.errors import Invalid
from ansible_collections.slicewise.gpu.plugins.module_utils._core.slurm import sacct
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice import jobs_file, table
from ansible_collections.slicewise.gpu.plugins.plugin_utils._advice.jobs import Job

HEADER = "job,user,submit,start,end,gpus,gpu_memory_mib,gpu_utilization"
ROW = "4711,ada,2027-01-15T08:00:00,2027-01-15T08:20:00,2027-01-15T13:05:00,1,7000,12.5"
EIGHT = datetime(2027, 1, 15, 8, tzinfo=timezone.utc).timestamp()
JOB = Job("4711", "ada", EIGHT, EIGHT + 1200, EIGHT + 18300, 1, 7000, 12.5)
SACCT = "JobID|User|Submit|Start|End|AllocTRES|TRESUsageInTot|TRESUsageInMax|AdminComment"
TIMES = "2027-01-15T08:00:00|2027-01-15T08:20:00|2027-01-15T09:00:00"


@pytest.fixture
def read(tmp_path):
    def read_lines(*lines, encoding="utf-8", end="\n"):
        path = tmp_path / "jobs"
        path.write_bytes("".join(line + end for line in lines).encode(encoding))
        return jobs_file.read_file(path)

    return read_lines


def jobstats(*nodes):
    figures = {"nodes": {f"node{number}": node for number, node in enumerate(nodes)}}
    return "JS1:" + base64.b64encode(gzip.compress(json.dumps(figures).encode(), mtime=0)).decode()


def use(job):
    return job.gpu_memory_mib, job.gpu_utilization, job.utilization_is_peak


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("files/sacct-*.txt")), ids=lambda path: path.stem)
def test_real_sacct_with_steps_an_array_and_requeued_cancelled_and_running_jobs(path):
    history = jobs_file.read_file(path)
    jobs = {job.id: job for job in history.jobs}

    assert sorted(job.id for job in history.jobs) == [
        "1",
        "10+0",
        "10+1",
        "13",
        "14",
        "2",
        "3_1",
        "3_2",
        "3_3",
        "4",
        "4",
    ]
    # Job 2 had a step of 1000 MiB, and then those of 2000 and 3000 at once. Job 13 has Jobstats' figures.
    known = {name: use(job) for name, job in jobs.items() if job.gpu_memory_mib is not None}
    assert known == {"1": (7000, None, False), "2": (5000, None, False), "13": (2048, 12.5, False)}
    assert (jobs["2"].type, jobs["2"].cpus, jobs["2"].node, jobs["3_1"].type) == ("a100", 2, "node1", "3g.40gb")
    # The array ran one task at a time, which is no wait for a GPU.
    assert jobs["3_3"].submit >= jobs["3_2"].end
    assert jobs["14"].end == history.end
    assert history.left_out == {"never started": 1}


@pytest.mark.parametrize(
    ("gpus", "total", "most", "expected"),
    [
        (1, "gres/gpumem=7G,gres/gpuutil=80", "gres/gpumem=3.50G,gres/gpuutil=40", (7168, 80, True)),
        (1, "gres/gpumem=7340032000,gres/gpuutil=130", "", (7000, 100, True)),
        (1, "gres/gpumem=0,gres/gpuutil=0", "gres/gpumem=7000M,gres/gpuutil=40", (7000, 40, True)),  # Before 23.02.3.
        (1, "gres/gpumem=0,gres/gpuutil=0", "gres/gpumem=0,gres/gpuutil=0", (None, None, False)),
        (2, "gres/gpumem=7000M,gres/gpuutil=40", "gres/gpumem=7000M,gres/gpuutil=40", (None, None, False)),
    ],
)
def test_slurms_figures_are_peaks_and_count_only_where_they_are_sure(read, gpus, total, most, expected):
    (job,) = read(SACCT, f"7|ada|{TIMES}|gres/gpu={gpus},mem=1.50G|||", f"7.0||{TIMES}||{total}|{most}|").jobs
    assert (use(job), job.memory_mib) == (expected, 1536)


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        (jobstats(*({"gpu_used_memory": {"0": n * 2**30}, "gpu_utilization": {"0": n}} for n in (2, 6))), (6144, 4)),
        (jobstats({"gpu_used_memory": {"0": 2**30, "1": 0}}), (1024, None)),
        (jobstats({"gpu_used_memory": {"0": 2**30}, "gpu_utilization": {"0": 1}}, {}), (None, None)),
        (jobstats({"gpu_used_memory": ["x"]}), (None, None)),
        (jobstats({"gpu_used_memory": {"0": 1, "1": 1}})[:-24], (None, None)),
        ("JS1:Short", (None, None)),
        ("JS1:None", (None, None)),
    ],
)
def test_jobstats_counts_where_it_has_every_gpu(read, comment, expected):
    (job,) = read(SACCT, f"7|ada|{TIMES}|gres/gpu=2|||{comment}").jobs
    assert use(job) == (*expected, False)


def test_a_job_without_gpus_that_has_an_earlier_jobs_id_does_not_lend_it_steps(read):
    later, step = TIMES.replace("01-15", "03-15"), "gres/gpumem=70G"
    history = read(SACCT, f"7|ada|{TIMES}|gres/gpu=1|||", f"7|lin|{later}|cpu=1|||", f"7.0||{later}||{step}||")
    assert [use(job) for job in history.jobs] == [(None, None, False)]


def test_the_steps_that_have_ended_do_not_tell_the_use_of_a_job_that_runs_on(read):
    running = TIMES.rpartition("|")[0] + "|Unknown"
    rows = [f"7|ada|{running}|gres/gpu=1|||", f"7.0||{TIMES}||gres/gpumem=1G||", f"8|ada|{TIMES}|gres/gpu=1|||"]
    assert [job.gpu_memory_mib for job in read(SACCT, *rows).jobs] == [None, None]


@pytest.mark.parametrize(
    ("step", "end", "figures", "memory"),
    [
        ("1", "09:00:00", "", None),
        ("1", "09:00:00", "cpu=00:01:00,mem=9M", None),
        ("1", "09:00:00", "gres/gpumem=0", 1024),
        ("1", "08:20:10", "", 1024),
        ("batch", "09:00:00", "", 1024),
        ("extern", "09:00:00", "", 1024),
    ],
)
def test_a_long_step_without_figures_may_have_used_anything(read, step, end, figures, memory):
    rows = [f"7.0||{TIMES}||gres/gpumem=1G||", f"7.{step}||{TIMES.replace('09:00:00', end)}||{figures}||"]
    (job,) = read(SACCT, f"7|ada|{TIMES}|gres/gpu=1|||", *rows).jobs
    assert job.gpu_memory_mib == memory


def test_a_job_across_a_change_of_the_clocks_is_not_called_short(read):
    history = read(SACCT, f"7|ada|{TIMES.replace('09:00', '08:10')}|gres/gpu=1|||")
    assert history.left_out == {"end before they start (run sacct with TZ=UTC)": 1}


def test_a_name_may_hold_sacct_s_delimiter_and_a_quote(read):
    history = read("JobIDRaw|JobName|User|Submit|Start|End|AllocTRES|", f'7|"a|b|ada|{TIMES}|gres/gpu:a100=1|')
    assert [(job.id, job.user, job.type) for job in history.jobs] == [("7", "ada", "a100")]


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        ([HEADER, ROW], {"encoding": "utf-8-sig", "end": "\r\n"}),
        ([HEADER.replace(",", "\t"), ROW.replace(",", "\t")], {"encoding": "utf-16"}),
        (["Jobs im März", "", HEADER + ",", ",,,,,,,,", ROW + ",", HEADER], {"encoding": "cp1252", "end": "\r"}),
        (["Job, User, Submit, Start, End, GPUs, GPU memory (MiB), GPU utilisation", ROW, ROW, "Total,,,,,1"], {}),
        ([HEADER.replace(",", ";"), "4.711;ada;15.01.2027 08:00;15.01.2027 08:20;15.01.2027 13:05;1;7.000;12,5"], {}),
        ([HEADER, '4711.0,ada,1/15/27 8:00 AM,1/15/27 8:20 AM,1/15/27 1:05 PM,1.0,"7,000",12.5%'], {}),
        ([HEADER, f"4711,ada,{EIGHT:.0f},2027-01-15 09:20+01:00,15 Jan 2027 13:05:00Z,1,7000 MiB,12.500"], {}),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(read, lines, options):
    assert read(*lines, **options).jobs == [JOB]


def test_another_row_tells_whether_the_day_comes_first(read):
    rows = [f"{day},ada,{day}/02/2027 08:00,{day}/02/2027 08:00,{day}/02/2027 09:00,1,," for day in (1, 13)]
    first, second = read(HEADER, *rows).jobs
    assert (second.submit - first.submit, use(first)) == (12 * 86400, (None, None, False))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, ROW.replace("2027-01-15T", "01/02/2027 ")], "Line 2: '01/02/2027 08:00:00' may have the day or"),
        ([HEADER.replace(",", ";"), ROW.replace(",", ";").replace("7000;12.5", "7.000;12")], "Line 2: In '7.000'"),
        ([HEADER, "", ROW.replace("12.5", "0.125")], "Line 3: gpu_utilization is '0.125', and nowhere above 1"),
        ([HEADER, ROW.replace("12.5", "12,5")], "Line 2 has 9 cells"),
        ([HEADER, ROW.replace("12.5", "112")], "Line 2: gpu_utilization must be a number from 0 to 100"),
        ([HEADER, ROW.replace("7000", "7340032000")], "Line 2: gpu_memory_mib must be"),
        ([HEADER, ROW.replace(",1,", ",0.5,")], "Line 2: gpus must be a whole number"),
        ([HEADER, ROW.replace("T13:05:00", "")], "Line 2: '2027-01-15' is not a date with a time"),
        ([HEADER, ROW.replace("T13", "T07")], "Line 2: submit, start and end are not in that order"),
        ([HEADER, ROW, ROW.replace("7000", "9000")], "Line 3: job '4711' has another row"),
        ([HEADER.replace("user", "owner"), ROW], "Line 1: the header has no user"),
        ([HEADER + ",gpus", ROW + ",2"], "Line 1: the header has gpus twice"),
        ([SACCT, f"7|ada|{TIMES}|gres/gpu=1|||a|b"], "Line 2 has 10 cells"),
        ([SACCT, f"7|ada|{TIMES}|billing=1+|||"], "Line 2: sacct has cut 'billing=1+' short"),
        (
            ["JobID|User|State", "7|ada|FAILED"],
            "has no submit, start, end, alloctres. Save the output of: TZ=UTC sacct",
        ),
        (["JobID    User  AllocTRES", "------ ------ ----------"], "no header"),
        ([], "no header"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_line(read, lines, message):
    with pytest.raises(Invalid) as error:
        read(*lines)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("module", "limit", "lines"),
    [
        (table, "MOST_BYTES", [HEADER, ROW]),
        (jobs_file, "MOST_JOBS", [HEADER, ROW, "not read"]),
        (sacct, "MOST_JOBS", [SACCT, *(f"{job}|ada|{TIMES}|gres/gpu=1|||" for job in (7, 8))]),
    ],
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, module, limit, lines):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(Invalid, match="which is the limit"):
        read(*lines)
