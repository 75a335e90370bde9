import os

import pytest
import threadpoolctl

import condex
from condex import _core
from platforms import linux_only
from samples import run_python

needs_openmp = pytest.mark.skipif(not _core.has_openmp, reason="this build has no OpenMP")
needs_affinity = linux_only("an affinity that threads inherit")

NO_QUOTA = 2**31 - 1
ONE_CPU = {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "100000 100000"}, 1),
        ("0::/\n", {"cpu.max": "max 100000"}, NO_QUOTA),
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/app\n", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ("4:memory:/x\n3:cpu,cpuacct:/x\n", ONE_CPU, 1),
        ("4:cpuset:/x\n3:cpuacct,cpu:/x\n", ONE_CPU, 1),
        ("4:cpuset:/x\n", ONE_CPU, NO_QUOTA),
        ("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, NO_QUOTA),
    ],
)
@linux_only("cgroups")
def test_cpu_quotas_are_found(tmp_path, membership, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **contents}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _core.cpu_quota(str(tmp_path)) == expected


@needs_openmp
def test_threadpoolctl_limits_the_default_but_not_an_explicit_count():
    with threadpoolctl.threadpool_limits(1, user_api="openmp"):
        assert (_core.threads(0), _core.threads(3)) == (1, 3)


def test_a_thread_s_own_limit_replaces_the_environment_s():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from condex._core import limit_threads, threads
        limit_threads(2)
        print(threads(0), ThreadPoolExecutor().submit(threads, 0).result())
        limit_threads(0)
        print(threads(0))
    """
    printed = run_python(code, env={**os.environ, "OMP_NUM_THREADS": "1"})
    assert printed.split() == [str(min(2, usable_cpus())), "1", "1"]


def test_omp_num_threads_limits_the_default():
    code = "import condex; condex.show_config()"
    assert "threads: 1" in run_python(code, env={**os.environ, "OMP_NUM_THREADS": "1"})


def without_openmp_settings():
    return {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}


def usable_cpus():
    return min(os.process_cpu_count(), _core.cpu_quota("/"))


# A worker takes its CPUs when it wakes, which may be after the fit that woke it.
WORKER_CPUS = """
        import os, time
        from condex.bench import friedman
        X, y = friedman(20_000)
        model = condex.BoostingRegressor(n_estimators=5, n_jobs=2)
        others = set(os.listdir("/proc/self/task"))

        def wait_for_worker_on(cpus):
            model.fit(X, y)
            (worker,) = set(os.listdir("/proc/self/task")) - others
            while os.sched_getaffinity(int(worker)) != cpus:
                time.sleep(0.01)
                model.fit(X, y)
"""


@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
@pytest.mark.parametrize("imports", ["condex", "lightgbm, condex", "sklearn.ensemble, condex"])
@needs_openmp
@needs_affinity
def test_binding_openmp_threads_leaves_every_cpu_in_use(binding, imports):
    code = f"""
        import threadpoolctl, {imports}
        {WORKER_CPUS}
        wait_for_worker_on({os.sched_getaffinity(0)})
        print(condex._core.threads(0))
        with threadpoolctl.threadpool_limits(1):
            print(condex._core.threads(0))
    """
    printed = run_python(code, env=without_openmp_settings() | binding)
    assert printed.split() == [str(usable_cpus()), "1"]


@needs_affinity
def test_workers_follow_the_affinity_of_their_caller():
    cpus = os.sched_getaffinity(0)
    code = f"""
        import condex
        {WORKER_CPUS}
        for mask in {[{min(cpus)}, cpus, {max(cpus)}]}:
            os.sched_setaffinity(0, mask)
            wait_for_worker_on(mask)
    """
    run_python(code)


@needs_affinity
def test_the_default_follows_the_affinity_after_import():
    code = """
        import os
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cpus)])
        from condex import _core
        for mask in ([min(cpus)], cpus, [max(cpus)]):
            os.sched_setaffinity(0, mask)
            print(_core.threads(0))
    """
    printed = run_python(code, env=without_openmp_settings())
    assert printed.split() == ["1", str(usable_cpus()), "1"]


@linux_only("a default size of stacks to make too large")
def test_a_fit_finishes_alone_if_the_system_refuses_threads():
    code = """
        import ctypes, threading
        import condex, pytest
        from condex.bench import friedman
        X, y = friedman(5000)
        models = condex.BoostingRegressor(n_estimators=20), condex.KernelRegressor(n_landmarks=50)

        def fit(n_jobs):
            return [m.set_params(n_jobs=n_jobs).fit(X, y).model_.to_bytes() for m in models]

        expected = fit(1)
        libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**60))
        libc.pthread_setattr_default_np(attributes)
        pytest.raises(RuntimeError, threading.Thread().start)
        assert fit(4) == expected
    """
    run_python(code)


def test_show_config_names_the_instruction_set(capsys):
    condex.show_config()
    assert f"instruction set: {_core.instruction_set()}" in capsys.readouterr().out


def test_an_unknown_instruction_set_is_refused():
    code = "try: import condex\nexcept ImportError as error: print(error)"
    assert "CONDEX_ISA is 'sse9'" in run_python(code, env={**os.environ, "CONDEX_ISA": "sse9"})
