import inspect
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from processes import in_new_process, without

from thyroscope import assess

EXTRAS = ("torch", "torchvision", "timm", "onnx", "distributed")
REFUSE_CONNECTIONS = """
def refuse(event, arguments):
    if event in {"socket.connect", "socket.getaddrinfo", "socket.sendto"}:
        raise RuntimeError(event)
sys.addaudithook(refuse)"""


def test_the_demo_runs_from_a_wheel_without_extras_a_network_or_unix(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    setup = f"""
sys.path.insert(0, "site")
{without(*EXTRAS, "pty", "tty", "termios")}
{REFUSE_CONNECTIONS}
import thyroscope
assert thyroscope.__file__.startswith({str(tmp_path.resolve())!r})"""
    result = in_new_process(setup, "demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for words in ("ACR TI-RADS", "ATA 2015", "CAD score: 0.", "Combined risk", "Verdict: adequate"):
        assert words in result.stdout
    assert len(list(tmp_path.rglob("*.jpg"))) == 8
    assert all((tmp_path / "site/thyroscope" / each).exists() for each in ("web/static/main.js", "studies/templates"))


def test_no_compiled_library_opens_a_connection_either(tmp_path):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("strace is not installed, or may not trace here")
    calls = "connect,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "-o", "calls", "-e", f"trace={calls}", "-e", f"inject={calls}:error=ENETUNREACH"]
    as_installed = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    canary = "import socket\nsocket.socket().connect_ex(('127.0.0.1', 9))"
    assert in_new_process(canary, "demo", under=strace, cwd=tmp_path, env=as_installed).returncode == 0
    (only,) = [line for line in (tmp_path / "calls").read_text().splitlines() if "AF_INET" in line]
    assert "htons(9)" in only


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("smear train . --out model", "train"),
        ("smear study . --out study", "train"),
        ("cad train labels.csv --out model", "train"),
        ("cad score a.png --out scores.csv --cluster tcp://127.0.0.1:9", "cluster"),
    ],
)
def test_a_command_that_needs_an_extra_names_it(tmp_path, command, extra):
    result = in_new_process(without(*EXTRAS), *command.split(), cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert f"pip install 'thyroscope[{extra}]'" in result.stderr


@pytest.mark.parametrize("command", ["--help", "assess --composition solid"])
def test_help_and_descriptors_load_no_heavy_library(command):
    assert in_new_process(without("numpy", "cv2", "onnxruntime", "scipy"), *command.split()).returncode == 0


def test_the_signature_of_assess_can_be_read_although_its_types_load_late():
    assert "hints" in inspect.signature(assess).parameters
