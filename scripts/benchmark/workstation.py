"""The requests that the workstation's pages make, without a browser."""

import json
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

Job = Callable[[], object]


class Workstation:
    def __init__(self, address: str) -> None:
        self._address, self._opener = address.rstrip("/"), build_opener(ProxyHandler({}))
        self.get("/")

    def get(self, path: str) -> bytes:
        return self._opener.open(self._address + path).read()

    def post(self, path: str, file: Path | None = None, **form: str) -> str:
        """Gives the page to open next."""
        headers = {"x-thyroscope": "1", "x-file-name": file.name if file else ""}
        request = Request(self._address + path, file.read_bytes() if file else json.dumps(form).encode(), headers)
        return json.load(self._opener.open(request)).get("go", "")

    def new_nodule(self) -> str:
        return self.post("/patients", name="Timed case").rpartition("/")[2]


def descriptor(workstation: Workstation, _: int) -> Job:
    nodule, words = workstation.new_nodule(), [""]

    def click() -> None:
        words.append("mixed" if words[-1] == "solid" else "solid")
        workstation.post(f"/entries/{nodule}/change", field="findings.composition", was=words[-2], now=words[-1])
        workstation.get(f"/nodules/{nodule}")

    return click


def image(workstation: Workstation, _: int) -> Job:
    nodules = [workstation.new_nodule() for _ in range(7)]

    def drop() -> None:
        workstation.post(f"/nodules/{nodules[-1]}/images", Path("images-20/0.jpg"))
        workstation.get(f"/nodules/{nodules.pop()}")

    return drop


def smear(workstation: Workstation, fields: int) -> Job:
    def drop() -> None:
        workstation.post(f"/entries/{(nodule := workstation.new_nodule())}/change", field="side", was="", now="left")
        page, take = workstation.post(f"/nodules/{nodule}/slides"), secrets.token_hex(8)
        slide = page.rpartition("=")[2]
        for path in sorted(Path(f"slide-{fields}/images").iterdir()):
            workstation.post(f"/slides/{slide}/takes/{take}/pictures", path)
        workstation.post(f"/slides/{slide}/screen", take=take)
        workstation.get(page)

    return drop


def pdf(workstation: Workstation, _: int) -> Job:
    nodule = re.search(r"/nodules/\w+", workstation.get("/?q=example").decode())[0]
    report = re.search(r"/visits/\w+/report", workstation.get(nodule).decode())[0]
    return lambda: workstation.get(f"{report}.pdf")


def page(path: str) -> Callable[[Workstation, int], Job]:
    return lambda workstation, _: lambda: workstation.get(path)
