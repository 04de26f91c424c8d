"""Times the workstation in Chromium: python scripts/measure_workstation.py [PICTURES]

Each time runs from the click until the page shows the stored result. PICTURES is a folder for the README's screenshots.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from browser import go, laptop, settled, workstation

from thyroscope import Clinic, simulate_smear
from thyroscope.io.pictures import write_picture
from thyroscope.ultrasound.phantom import speckle_phantom

OTHER_CASES = 2000
TIMED_CLICK = """async (button) => {
    const started = performance.now();
    button.click();
    while (document.body.ariaBusy === "true") await new Promise((go) => setTimeout(go));
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""


def time_clicks(page, what: str, selector: str) -> None:
    times_ms = [each.evaluate(TIMED_CLICK) for each in page.locator(selector).all()[:30]]
    print(f"{what}: median {statistics.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms", flush=True)


def timed(what: str, job) -> None:
    started = time.perf_counter()
    job()
    print(f"{what}: {time.perf_counter() - started:.2f} s", flush=True)


def main(work: Path, pictures: Path | None) -> None:
    write_picture(work / "phantom.jpg", speckle_phantom(seed=1))
    simulate_smear(work / "slide", clusters=60, fields=160, seed=7003)
    with laptop() as window, workstation(work / "data", work / "log") as address:
        page = window.new_page()
        page.goto(address)
        if pictures:
            page.context.add_cookies([{"name": "thyroscope-operator", "value": "demo", "url": address}])
            go(page, page.locator(".cases .pill"))
            page.screenshot(path=pictures / "ultrasound.jpg", quality=85)
            go(page, page.get_by_role("link", name="Smear"))
            page.keyboard.type("yyyyyy")
            settled(page)
            page.locator(".gallery ol").evaluate("(list) => list.scrollTo(0, 0)")
            page.screenshot(path=pictures / "smear.jpg", quality=85)
        clinic = Clinic(work / "data")
        for index in range(OTHER_CASES):
            clinic.add_patient(f"Simulated case {index}")
        page.goto(address)
        page.get_by_label("Name").fill("Timed case")
        go(page, page.get_by_text("Start the visit"))

        def new_nodule() -> None:
            page.locator("#image-files").set_input_files(work / "phantom.jpg")
            page.get_by_role("button", name="right").click()
            for name in ("composition-6", "echogenicity-4", "shape-1", "margin-1", "foci-6"):
                page.locator(f"#{name}").click()
            page.get_by_label("Size in mm").fill("14")
            page.keyboard.press("Enter")
            settled(page)

        timed("A new nodule, in eight clicks and a size", new_nodule)
        go(page, page.get_by_role("link", name="Smear"))
        go(page, page.get_by_text("Add a slide"))
        files = sorted(work.glob("slide/images/*"))
        page.locator("#field-files").set_input_files(files)
        page.locator("#verdict").wait_for(timeout=0)
        page.wait_for_timeout(6000)  # for the overview's pictures
        time_clicks(page, "Confirming a cluster there", ".find .yes")
        go(page, page.get_by_role("link", name="Ultrasound"))
        time_clicks(page, "A descriptor", ".descriptor .chip")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), Path(sys.argv[1]) if sys.argv[1:] else None)
