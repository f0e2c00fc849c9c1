"""The runtime never crashes, hangs, prints to or slows its host."""

import asyncio
import gc
import os
import threading
import time
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.embedded.worker import Worker, _Work, default_threads
from victor_edge.runtime.selfcheck import self_check

ERROR = "ERROR_CLASSIFICATION"
TEXTS = [f"{error} in job {n}" for n in range(8) for error in ("503 Service Unavailable", "KeyError: 'user'")]
NETWORK = {"effort": "network", "cache_ttl": 0, "confidence_threshold": 0}
ENGINES = pytest.mark.parametrize("engine", ["onnxruntime", "llama.cpp"])


@contextmanager
def occupied(worker):
    """Holds all of the model's threads, as other callers' long passes would."""
    started, release = threading.Barrier(worker._size + 1), threading.Event()
    with ThreadPoolExecutor(worker._size) as callers:
        for _ in range(worker._size):
            callers.submit(worker.run, lambda: (started.wait(60), release.wait()), time.monotonic() + 60)
        try:
            started.wait(60)
            yield
        finally:
            release.set()


@ENGINES
def test_sixteen_threads_each_get_their_own_answers(open_edge, engine):
    edge = open_edge(engine=engine, **NETWORK)
    alone = [edge.classify_sync(ERROR, text).output for text in TEXTS]
    assert len({output.confidence for output in alone}) > len(TEXTS) / 2
    with ThreadPoolExecutor(16) as pool:
        assert [
            result.output for result in pool.map(lambda text: edge.classify_sync(ERROR, text), TEXTS * 2)
        ] == alone * 2


def test_waiting_for_the_model_counts_against_the_deadline_and_leaves_no_trace(open_edge):
    edge = open_edge(**NETWORK)
    before = edge.classify_sync(ERROR, TEXTS[1])
    with occupied(edge._chain._edge._worker):
        late = [edge.classify_sync(ERROR, TEXTS[0], 10), asyncio.run(edge.classify(ERROR, TEXTS[0], 10))]
    assert {(r.source, r.output.error_type, r.error) for r in late} == {
        ("heuristic", "transient", "the model did not answer in time")
    }
    for milliseconds in (1, 2, 4):  # Most of these give up in the middle of a pass.
        edge.classify_sync(ERROR, "a long error " * 100, milliseconds)
    assert edge.classify_sync(ERROR, TEXTS[1]).output == before.output


def test_a_job_whose_caller_gave_up_is_not_run():
    worker, ran = Worker(), []
    with occupied(worker), pytest.raises(TimeoutError):
        worker.run(lambda: ran.append("late"), time.monotonic() + 0.01)
    assert worker.run(lambda: ran, time.monotonic() + 60) == []


def test_a_job_that_cannot_end_in_time_gives_way_to_those_behind_it(monkeypatch):
    clock, ran, worker = [time.monotonic()], [], Worker()
    monkeypatch.setattr("victor_edge.runtime.embedded.worker.time", SimpleNamespace(monotonic=lambda: clock[0]))
    waiting = [_Work(lambda name=name: ran.append(name), Future(), clock[0] + 15) for name in ("first", "last")]
    with occupied(worker):
        for work in waiting:
            worker._pool().jobs.put(work)
        clock[0] += 10
    waiting[-1].future.result(60)
    assert ran == ["last"]


def test_a_caller_runs_its_own_job_only_while_its_deadline_is_distant():
    worker = Worker()
    assert worker.run_here_if_free(threading.current_thread, time.monotonic() + 60) is threading.current_thread()
    release = threading.Event()
    with pytest.raises(TimeoutError):
        worker.run_here_if_free(release.wait, time.monotonic() + 0.01)
    release.set()


def test_jobs_run_side_by_side():
    worker, both = Worker(2), threading.Barrier(2)
    with ThreadPoolExecutor(2) as callers:
        places = callers.map(lambda _: worker.run(lambda: both.wait(60), time.monotonic() + 60), range(2))
        assert sorted(places) == [0, 1]


def test_cancelled_tasks_do_not_disturb_the_others(open_edge):
    edge = open_edge(**NETWORK)

    async def host():
        tasks = [asyncio.create_task(edge.classify(ERROR, text)) for text in TEXTS]
        await asyncio.sleep(0)
        for task in tasks[::2]:
            task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    results = asyncio.run(host())
    assert all(isinstance(result, asyncio.CancelledError) for result in results[::2])
    assert [result.output for result in results[1::2]] == [edge.classify_sync(ERROR, t).output for t in TEXTS[1::2]]


def test_a_full_thread_pool_in_the_host_cannot_hold_up_an_async_answer(open_edge):
    edge, release = open_edge(**NETWORK), threading.Event()

    async def host():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, release.wait)
        try:
            return await edge.classify(ERROR, TEXTS[0], timeout_ms=10)
        finally:
            release.set()

    assert asyncio.run(host()).error == "the model did not answer in time"


def test_closing_under_load_and_twice_is_safe(open_edge):
    edge = open_edge(**NETWORK)
    with ThreadPoolExecutor(4) as pool:
        pending = [pool.submit(edge.classify_sync, ERROR, text) for text in TEXTS]
        assert pending[0].result().source == "model"
        edge.close()
        edge.close()
    assert {future.result().error for future in pending} <= {None, "the provider is closed"}
    assert edge.classify_sync(ERROR, TEXTS[0]).error == "the provider is closed"


def test_a_dropped_worker_ends_its_thread_and_an_idle_one_holds_nothing():
    worker = Worker()
    thread = worker.run(threading.current_thread, time.monotonic() + 60)
    result = weakref.ref(worker.run(threading.Event, time.monotonic() + 60))
    del worker
    gc.collect()
    thread.join(60)
    assert not thread.is_alive()
    assert result() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@ENGINES
def test_a_child_forked_during_a_pass_gives_the_parents_answers(run_host, engine):
    printed = run_host(f"""
        import os, sys, threading
        edge, stop = open_edge(threads=2, engine="{engine}"), threading.Event()
        ask = lambda: edge.classify_sync("ERROR_CLASSIFICATION", "KeyError: 'user'")
        expected = ask().output
        def keep_busy():
            while not stop.is_set():
                ask()
        threading.Thread(target=keep_busy).start()
        if not (child := os.fork()):
            result = ask()
            print(result.source, result.output == expected)
            edge.close()
            sys.exit()
        stop.set()
        print(os.waitpid(child, 0)[1], ask().output == expected)
    """)
    assert printed == "model True\n0 True\n"


@ENGINES
def test_a_host_exits_quietly_while_its_threads_decide_and_after_a_failed_load(run_host, engine):
    printed = run_host(f"""
        import threading
        open("broken.gguf", "w").write("GGUF and nothing else")
        broken, edge = open_edge(model="broken.gguf"), open_edge(log="log.jsonl", engine="{engine}")
        ask = lambda: edge.classify_sync("ERROR_CLASSIFICATION", "KeyError: 'user'")
        def forever():
            while True:
                ask()
        def after_main():
            threading.main_thread().join()
            print(ask().source)
        for _ in range(4):
            threading.Thread(target=forever, daemon=True).start()
        threading.Thread(target=after_main).start()
    """)
    assert printed == "model\n"


def test_loading_and_deciding_leave_the_network_the_streams_and_heavy_libraries_alone(run_host):
    watch = """
        import os, sys
        touched = []
        sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.")) and touched.append(event))
        os.dup2 = lambda *descriptors: touched.append("dup2")
    """
    program = """
        edge = open_edge(log="log.jsonl")
        print(edge.classify_sync("ERROR_CLASSIFICATION", "KeyError: 'user'").source)
        edge.classify_sync("TOOL_SELECTION", {"user_message": "Read it", "available_tools": ["read", "write"]})
        edge.close()
        heavy = "torch sklearn transformers gguf onnx llama_cpp huggingface_hub openai anthropic"
        print(touched, sys.modules.keys() & heavy.split(), os.environ["ORT_DISABLE_TELEMETRY"])
    """
    assert run_host(program, before=watch) == "model\n[] set() 1\n"


def test_a_hosts_exit_handler_can_still_decide(run_host):
    before = 'import atexit; atexit.register(lambda: print(edge.classify_sync("ERROR_CLASSIFICATION", "oops").source))'
    assert run_host("edge = open_edge()", before=before) == "model\n"


def test_llama_cpp_leaves_the_hosts_log_callback_in_place_and_says_nothing_to_it(run_host):
    before = """
        import llama_cpp
        heard = []
        callback = llama_cpp.llama_log_callback(lambda level, text, data: heard.append(text))
        llama_cpp.llama_log_set(callback, None)
    """
    program = """
        with open_edge(engine="llama.cpp") as edge:
            print(edge.classify_sync("ERROR_CLASSIFICATION", "broken pipe").source, heard)
        llama_cpp.llama_model_load_from_file(b"absent.gguf", llama_cpp.llama_model_default_params())
        print(bool(heard))
    """
    assert run_host(program, before=before) == "model []\nTrue\n"


@pytest.mark.parametrize(
    ("engine", "module", "package"),
    [("onnxruntime", "onnxruntime", "onnxruntime"), ("llama.cpp", "llama_cpp", '"victor-edge-model[llama]"')],
)
def test_without_its_engine_the_rules_answer_and_say_how_to_get_it(run_host, engine, module, package):
    program = f'print(open_edge(engine="{engine}").classify_sync("ERROR_CLASSIFICATION", "broken pipe"))'
    printed = run_host(program, before=f'import sys; sys.modules["{module}"] = None')
    assert "source='heuristic'" in printed
    assert f"pip install {package}" in printed


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (None, "no such model file"),
        (lambda data: b"", "truncated or not a GGUF"),
        (lambda data: data[:1000], "truncated or not a GGUF"),
        (lambda data: data[:-1000], "truncated or not a GGUF"),
        (lambda data: data.replace(b"victor_edge.", b"someone_els."), "not a victor-edge model"),
        (
            lambda data: data.replace(b'"format_version":', b'"format_version":9').replace(b'"markers"', b'"marker"'),
            "needs a newer victor-edge-model",
        ),
        (lambda data: data.replace(b'"moments":', b'"momen ts"'), "metadata is damaged"),
    ],
    ids=["missing", "empty", "header", "truncated", "foreign", "newer", "damaged"],
)
def test_a_bad_model_gives_the_marked_fallback_and_one_warning(open_edge, tmp_path, caplog, capfd, damage, cause):
    path = tmp_path / "model.gguf"
    if damage:
        path.write_bytes(damage(SHIPPED.read_bytes()))
    edge = open_edge(model=path)
    for result in (edge.classify_sync(ERROR, text) for text in TEXTS[:3]):
        assert (result.source, result.confidence, result.unsure) == ("heuristic", 0, True)
        assert str(path) in result.error
        assert cause in result.error
    assert len(caplog.records) == 1
    assert capfd.readouterr() == ("", "")


def test_overwriting_the_file_of_a_loaded_model_changes_nothing(open_edge, tmp_path):
    path = tmp_path / "model.gguf"
    path.write_bytes(SHIPPED.read_bytes())
    edge = open_edge(model=path, **NETWORK)
    before = edge.classify_sync(ERROR, TEXTS[0])
    path.write_bytes(b"")
    assert edge.classify_sync(ERROR, TEXTS[0]).output == before.output


def test_the_self_check_runs_the_network_or_names_the_problem(tmp_path, open_edge):
    assert self_check() is None
    assert "no such model file" in self_check(open_edge(model=tmp_path / "absent.gguf").settings)


def test_the_self_check_survives_a_build_that_kills_its_process(tmp_path, monkeypatch):
    dying = (
        "import resource, signal; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); signal.raise_signal(signal.SIGILL)"
    )
    (tmp_path / "onnxruntime.py").write_text(dying)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "Illegal instruction" in self_check()


@pytest.mark.parametrize(
    ("cores", "quota", "threads"),
    [(64, "max 100000", 2), (64, "150000 100000", 1), (64, "20000 100000", 1), (1, "800000 100000", 1), (64, None, 2)],
)
def test_threads_stay_within_affinity_and_quota(tmp_path, monkeypatch, cores, quota, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(cores), raising=False)
    if quota:
        (tmp_path / "cpu.max").write_text(quota)
    assert default_threads(tmp_path / "cpu.max") == threads
