"""A real Dask cluster on loopback, and a way to see which steps a run took."""

from contextlib import contextmanager

from distributed import LocalCluster


@contextmanager
def local_cluster(workers):
    """Its workers are processes, which a nanny starts again if they die."""
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        memory_limit=0,
    ) as cluster:
        yield cluster


def written_at(folder, pattern="*.step.json"):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def rewritten(folder, before, pattern="*.step.json"):
    return [name for name, time in written_at(folder, pattern).items() if before.get(name) != time]
