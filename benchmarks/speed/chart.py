"""The web app's map in Chromium, without a GPU."""

import shutil
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.speed.ours import NAME
from benchmarks.speed.processes import nearfold_server

# A turn of the wheel in every frame, inwards and then out again.
_ZOOM = """async canvas => {
    const box = canvas.getBoundingClientRect(), times = [];
    const middle = { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
    for (let frame = 0; frame < 120; frame++) {
        canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: frame < 60 ? -15 : 15, ...middle }));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times;
}"""


def map_times(library: Path) -> str:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        return "not measured, since there is no chromium on PATH"
    with nearfold_server(library) as (url, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]).new_page()
        started = time.perf_counter()
        page.goto(f"{url}/map?collection={NAME}")
        page.locator("#caption", has_text="documents").wait_for(timeout=120_000)
        opening = time.perf_counter() - started
        median, slow = np.percentile(np.diff(page.locator("canvas").evaluate(_ZOOM)), [50, 95])
    return f"opens in {opening:.1f} s; a frame while zooming takes {median:.0f} ms, p95 {slow:.0f} ms"
