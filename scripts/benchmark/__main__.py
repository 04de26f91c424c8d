"""Times each feature through each interface, beside its baseline: python scripts/benchmark WORK [FEATURE...]

Each figure comes from a process of its own. WORK keeps the simulated inputs, about 3 GB, for the next run.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from features import FEATURES, Feature
from workstation import Workstation

_THYROSCOPE = [sys.executable, "-m", "thyroscope"]
_REPEAT_WITHIN_S = 2


def median_s(job: Callable[[], object]) -> float:
    """A quick job is run up to seven times."""
    seconds: list[float] = []
    while len(seconds) < 7 and sum(seconds) < _REPEAT_WITHIN_S:
        shutil.rmtree("out", ignore_errors=True)
        started = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def peak_mb(process: subprocess.Popen) -> float:
    """Once it has ended."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args} failed. Its messages are in the file `log`.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def start(*command: object) -> subprocess.Popen:
    with Path("log").open("a") as log:
        return subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=log, text=True)


def in_own_process(part: str, name: str, size: int) -> tuple[float, float]:
    process = start(sys.executable, Path(__file__).parent, "--part", part, name, size)
    printed = process.stdout.read()
    megabytes = peak_mb(process)
    return json.loads(printed.splitlines()[-1]), megabytes


def run_part(part: str, feature: Feature, size: int) -> float:
    if part == "prepare":
        feature.prepare(size)
        return 0
    if part == "python":
        return median_s(feature.python(size))
    job, times = feature.baseline(size)
    return median_s(job) * times


def by_command(feature: Feature, size: int) -> tuple[float, float]:
    peaks = []

    def run() -> None:
        process = start(*_THYROSCOPE, *feature.command.format(size=size).split())
        process.stdout.read()
        peaks.append(peak_mb(process))

    return median_s(run), max(peaks)


def by_web(feature: Feature, size: int) -> tuple[float, float]:
    shutil.rmtree("served", ignore_errors=True)
    shutil.copytree(feature.cases.format(size=size), "served")
    server = start(*_THYROSCOPE, "serve", "--data", "served", "--port", 0)
    try:
        seconds = median_s(feature.web(Workstation(server.stdout.readline().split()[-1]), size))
    finally:
        server.send_signal(signal.SIGINT)
    return seconds, peak_mb(server)


def shown(seconds: float) -> str:
    return f"{float(f'{1000 * seconds:.2g}'):g} ms" if seconds < 0.1 else f"{float(f'{seconds:.2g}'):,g} s"


def row(name: str, size: int) -> str:
    feature = FEATURES[name]
    in_own_process("prepare", name, size)
    ours = [
        feature.python and in_own_process("python", name, size),
        feature.command and by_command(feature, size),
        feature.web and by_web(feature, size),
    ]
    cells = [name, f"{size:,} {feature.unit}" * bool(feature.unit)]
    cells += [f"{shown(each[0])}, {each[1]:,.0f} MB" if each else "" for each in ours]
    baseline_s = feature.baseline and in_own_process("baseline", name, size)[0]
    ratio = baseline_s and f"{float(f'{baseline_s / next(filter(None, ours))[0]:.2g}'):,g}x"
    return f"| {' | '.join([*cells, f'{feature.baseline_name}, {shown(baseline_s)}' if ratio else '', ratio or ''])} |"


def main(work: str, *names: str) -> None:
    Path(work).mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    print("| Feature | Input | Python | Command | Web | Baseline | Ratio |", "|---" * 7 + "|", sep="\n")
    for name in names or FEATURES:
        for size in FEATURES[name].sizes:
            print(row(name, size), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--part":
        print(run_part(sys.argv[2], FEATURES[sys.argv[3]], int(sys.argv[4])))
    else:
        main(*sys.argv[1:])
