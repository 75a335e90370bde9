import os

import pytest
import threadpoolctl

import condex
from condex import _core
from samples import run_python

CPUS = len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "100000 100000"}, 1),
        ("0::/\n", {"cpu.max": "max 100000"}, CPUS),
        ("0::/\n", {"cpu.max": "150000 100000"}, min(2, CPUS)),
        ("0::/pod/app\n", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        (
            "4:memory:/x\n3:cpu,cpuacct:/x\n",
            {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, CPUS),
    ],
)
def test_cpu_quotas_cap_the_threads(tmp_path, membership, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **contents}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _core.usable_cpus(str(tmp_path)) == expected


def test_threadpoolctl_limits_the_default_but_not_an_explicit_count():
    with threadpoolctl.threadpool_limits(1, user_api="openmp"):
        assert (_core.threads(0), _core.threads(3)) == (1, 3)


def test_omp_num_threads_limits_the_default():
    code = "import condex; condex.show_config()"
    assert "threads: 1" in run_python(code, env={**os.environ, "OMP_NUM_THREADS": "1"})


def test_show_config_names_the_instruction_set(capsys):
    condex.show_config()
    assert f"instruction set: {_core.instruction_set()}" in capsys.readouterr().out


def test_an_unknown_instruction_set_is_refused():
    code = "try: import condex\nexcept ImportError as error: print(error)"
    assert "CONDEX_ISA is 'sse9'" in run_python(code, env={**os.environ, "CONDEX_ISA": "sse9"})
