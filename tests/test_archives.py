import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from dask_cluster import local_cluster, rewritten, written_at
from scans import save

from thyroscope import ClusterError, InputError, screen_smear, simulate_smear, study_card
from thyroscope.io import cluster as clusters
from thyroscope.io.steps import Step, take_steps


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def elsewhere(cluster, tmp_path, monkeypatch):
    """The workers stay in the folder that they started in."""
    monkeypatch.chdir(tmp_path)


def test_cad_scores_survive_a_killed_worker_and_a_rerun_takes_only_what_is_missing(run, read_csv, cluster, grey):
    Path("images").mkdir()
    for index in range(40):
        save(Path(f"images/{index:02}.png"), np.roll(grey, index, axis=1))
    Path("images/cut.png").write_bytes(Path("images/00.png").read_bytes()[:500])
    assert run("cad", "score", "images", "--out", "here.csv", "--masks", "masks-here").code == 1
    assert not Path("here.csv.steps").exists()

    def kill_a_worker(steps=Path("there.csv.steps")):
        deadline = time.monotonic() + 60
        while len(written_at(steps)) < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        psutil.Process(cluster.workers[0].pid).kill()
        return len(written_at(steps))

    command = "cad", "score", "images", "--out", "there.csv", "--masks", "masks", "--cluster", cluster.scheduler_address
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_a_worker)
        assert run(*command).code == 1
    assert 3 <= killed.result() < 40
    assert read_csv(Path("there.csv")) == read_csv(Path("here.csv"))
    assert all(Path("masks", each.name).read_bytes() == each.read_bytes() for each in Path("masks-here").iterdir())

    before = written_at(Path("masks"), "[!.]*")
    Path("masks/03.png").unlink()
    shutil.copyfile("images/01.png", "images/cut.png")
    shutil.copyfile("images/01.png", "images/20.png")
    assert run(*command).code == 0
    assert sorted(rewritten(Path("masks"), before, "[!.]*")) == ["03.png", "20.png", "cut.png"]
    scores = [row["cad_score"] for row in read_csv(Path("there.csv"))]
    assert scores[20] == scores[1] == scores[-1] != ""


def test_each_nodule_of_an_archive_gets_its_own_verdict(run, read_csv, cluster, rich_slide):
    shutil.copytree(rich_slide, "rich")
    simulate_smear("bare", clusters=0, fields=2, seed=3)
    Path("slides.csv").write_text("slide,nodule_id\nrich,../A\nbare,../A\nlost,=B\n")
    there = "--cluster", cluster.scheduler_address
    assert run("smear", "screen", "rich", "bare", *there).code == 2
    here = run("smear", "screen", "rich", "bare", "--each", "--out", "here", "--json").json["nodules"]
    assert [(each["nodule"], each["verdict"]) for each in here] == [("rich", "adequate"), ("bare", "inadequate")]
    assert here[0]["count"] == screen_smear("rich").count
    command = "smear", "screen", "rich", "bare", "--each", "--out", "there", *there, "--json"
    assert run(*command).json["nodules"] == here
    assert Path("there", here[0]["folder"], "screening.json").exists()

    before = written_at(Path("there/steps"))
    assert run(*command).json["nodules"] == here
    assert not rewritten(Path("there/steps"), before)
    shutil.copyfile("rich/images/field-0001.jpg", "bare/images/late.jpg")
    assert run(*command).json["nodules"][1]["fields_counted"] == 3
    assert len(rewritten(Path("there/steps"), before)) == 1
    assert run(*command, "--clusters-needed", 60).json["nodules"][0]["verdict"] != "adequate"

    assert run("smear", "screen", "--table", "slides.csv", "--out", "listed", *there).code == 1
    added_up, lost = read_csv(Path("listed/verdicts.csv"))
    assert (added_up["verdict"], added_up["fields_counted"], added_up["folder"][:2]) == ("adequate", "8", "A-")
    assert (lost["nodule"], lost["verdict"], "no such file" in lost["error"]) == ("'=B", "review", True)


def test_the_card_study_is_the_same_on_a_cluster_and_resumes(cluster, simulated):
    simulated(120)[["shape", "halo", "cad_score", "malignant"]].to_csv("cohort.csv", index=False)
    here, taken = study_card("cohort.csv", "here"), []

    def interrupted(items, total, doing):
        list(items)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study_card("cohort.csv", "there", progress=interrupted)
    for path in sorted(Path("there.steps").iterdir())[:6]:
        path.unlink()
    there = study_card(
        "cohort.csv",
        "there",
        cluster=cluster.scheduler_address,
        progress=lambda items, total, _: taken.append(total) or items,
    )
    assert (taken, there.to_dict()) == ([6], here.to_dict())
    assert not Path("there.steps").exists()


def test_a_step_that_kills_its_workers_is_listed_and_the_rest_go_on(cluster):
    steps = [Step("fatal", partial(os._exit, 1)), Step("sound", partial(abs, -2))]
    fatal, sound = take_steps(steps, int, folder=None, cluster=cluster.scheduler_address, past_errors=True)
    assert isinstance(fatal, InputError)
    assert sound == 2


def test_a_cluster_that_cannot_do_the_work_says_why(cluster, monkeypatch):
    def take(work, address=cluster.scheduler_address):
        return take_steps([Step("a", work)], int, folder=Path("steps"), cluster=address)

    with pytest.raises(ClusterError, match="ModuleNotFoundError"):
        take(partial(__import__, "not_installed"))
    with pytest.raises(ClusterError, match="does not see"):
        clusters._on_worker(clusters.__version__, Path("unshared/mark"), int)
    monkeypatch.setattr(clusters, "__version__", "0.0.0")
    with pytest.raises(ClusterError, match=r"Install 0\.0\.0"):
        take(int)
    monkeypatch.setattr(clusters, "_CONNECT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="No Dask scheduler"):
            take(int, f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_damaged_step_is_taken_again():
    steps = [Step("a", partial(abs, -2))]
    take_steps(steps, int, folder=Path("steps"))
    next(Path("steps").iterdir()).write_text("{")
    assert take_steps(steps, int, folder=Path("steps")) == [2]
