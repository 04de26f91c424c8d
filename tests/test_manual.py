import re
import shlex
from pathlib import Path

import pytest
import typer
from dask_cluster import local_cluster

from thyroscope.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = [
    "../README.md",
    "assess.md",
    "mappings.md",
    "cad.md",
    "cards.md",
    "card-studies.md",
    "smear.md",
    "scan.md",
    "workstation.md cases.md",
]
NEED_HARDWARE_OR_HOURS = {"scanner.md", "training.md", "smear-training.md", "fna-net.md"}
FILES = {"csv": "nodules.csv", "toml": "mapping.toml"}


def blocks(text):
    return re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)


def commands(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("thyroscope ")]


def run_examples(run, text):
    assert any(commands(code) for _, code in blocks(text))
    for language, code in blocks(text):
        if language in FILES:
            Path(FILES[language]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for command in commands(code):
                assert run(*command).code == 0, command


@pytest.mark.parametrize("pages", RUN)
def test_the_examples_run(run, pages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(run, "".join((ROOT / "docs" / each).read_text(encoding="utf-8") for each in pages.split()))


def test_the_examples_for_a_cluster_run(run, tmp_path, monkeypatch):
    with local_cluster(1) as cluster:
        monkeypatch.chdir(tmp_path)
        text = (ROOT / "docs/archives.md").read_text(encoding="utf-8")
        run_examples(run, text.replace("tcp://127.0.0.1:8786", cluster.scheduler_address))


def test_every_command_parses_and_no_page_escapes_being_run():
    accounted = {"archives.md", *NEED_HARDWARE_OR_HOURS, *(Path(each).name for pages in RUN for each in pages.split())}
    for page in PAGES:
        for language, code in blocks(page.read_text(encoding="utf-8")):
            assert page.name in accounted or not (language == "python" or (language == "sh" and commands(code)))
            for arguments in commands(code):
                command = typer.main.get_command(app)
                while hasattr(command, "commands"):
                    command = command.commands[arguments.pop(0)]
                command.make_context(command.name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}, (name, anchor)
    for path in re.findall(r"[` ](\w+/[\w/]+\.(?:py|sh))\b", text):
        assert (ROOT / path).exists() or (ROOT / "src/thyroscope" / path).exists(), path
