"""A real scheduler and two worker processes on loopback."""

import asyncio
import json
import os

import pytest

from speakerid import Clip, Recognizer
from speakerid.cli.progress import counting
from speakerid.errors import InputError, SpeakerIdError
from speakerid.evaluation import cluster
from speakerid.evaluation.corpora import read_corpus
from speakerid.evaluation.saved import evaluate_model

distributed = pytest.importorskip("distributed")

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def pair():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as running:
        yield running


def figures(totals):
    return {key: value for key, value in totals.items() if key != "speed"}


def test_the_command_gives_the_same_figures_on_a_cluster(pair, cli, model, voices, tmp_path):
    files = [os.path.relpath(path, tmp_path) for path in sorted(voices.glob("test/*/*"))]
    rows = [f"{file},{file.split(os.sep)[-2]}" for file in files]  # noqa: PTH206
    (tmp_path / "m.csv").write_text("\n".join(["path,speaker", *rows, "gone.wav,ada"]))
    local, remote = (
        cli("evaluate", "m.csv", "--json", "--degrade", "noise:5", *where, code=2)
        for where in ([], ["--scheduler", pair.scheduler_address])
    )
    assert figures(json.loads(remote.stdout)) == figures(json.loads(local.stdout))
    assert "done here" not in remote.stderr


def test_a_worker_killed_midway_changes_nothing(pair, demo_model, data):
    import psutil

    team = Recognizer.load(demo_model)
    entries = read_corpus(data / "librispeech/same-chapter")[:120]
    victim = psutil.Process(pair.workers[0].pid)

    def kill_early(done, total):
        if done == 5:
            victim.kill()

    with cluster.connect(pair.scheduler_address) as remote:
        result = evaluate_model(team, entries, workers=counting(remote, kill_early))
    assert not victim.is_running()
    assert result.outcomes == evaluate_model(team, entries).outcomes


def test_a_result_that_takes_long_to_download_arrives(pair, monkeypatch):
    gather = distributed.Client._gather

    async def slowly(*arguments, **options):
        await asyncio.sleep(1.5)
        return await gather(*arguments, **options)

    monkeypatch.setattr(distributed.Client, "_gather", slowly)
    with cluster.connect(pair.scheduler_address) as remote:
        assert list(remote(abs, [-1])) == [1]


def test_a_fault_on_a_worker_becomes_our_error(pair):
    with cluster.connect(pair.scheduler_address) as remote:
        results = remote(len, [Clip("a.wav")])
        with pytest.raises(SpeakerIdError, match=r"cluster failed \(TypeError"):
            next(results)


def test_a_cluster_without_workers_and_a_scheduler_that_is_gone_are_explained(
    demo_model, voices, monkeypatch
):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    team, entries = Recognizer.load(demo_model), read_corpus(voices / "test")
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        address = empty.scheduler_address
        with cluster.connect(address) as remote, pytest.raises(InputError, match="no worker"):
            evaluate_model(team, entries, workers=remote)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="No Dask scheduler"), cluster.connect(address):
        pass
