"""Runs reference cases in headless Chromium, and then drives the example page.

python scripts/check_browser.py SITE CASES...

SITE holds the example, and the runner of tests/browser. `check_platform.sh browser` builds both.
"""

import base64
import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

# Without a GPU, Chromium then runs WebGPU on SwiftShader.
FLAGS = ["--enable-unsafe-webgpu"]
TIMEOUT_MS = 300_000
HIDE_WEBGPU = "delete Navigator.prototype.gpu"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving(site: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run_cases(page: Any, url: str, folders: list[Path]) -> None:
    page.goto(f"{url}/runner/index.html")
    page.evaluate("""async () => {
        const { default: init, Runner } = await import("./browser_cases.js");
        await init();
        window.runner = await Runner.start();
        await runner.blocking_calls();
    }""")
    failed = 0
    for folder in folders:
        lines = "\n".join(file.read_text() for file in sorted(folder.glob("*.jsonl")))
        assert lines.strip(), f"{folder} holds no cases"
        failed += page.evaluate("lines => runner.cases(lines)", lines)
    assert failed == 0, "some cases failed"


def enter(page: Any, form: str, **values: str) -> tuple[Any, str]:
    """Fills in a form, and returns its picture and its error once it has drawn."""
    idle = f"#{form}[aria-busy=false]"
    page.wait_for_selector(idle)
    for name, value in values.items():
        field = page.locator(f"#{form} [name={name}]")
        field.select_option(label=value) if name == "border" else field.fill(value)
    page.wait_for_selector(idle)
    png = page.locator(f"#{form} canvas").evaluate("canvas => canvas.toDataURL()").split(",")[1]
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"))
    return picture.astype(int), page.locator(f"#{form} output").text_content()


def drive_example(page: Any, url: str, device: str) -> None:
    page.goto(url)
    page.get_by_text(f"Running on {device}").wait_for()
    photo, _ = enter(page, "pad", width="0")
    assert photo.shape == (288, 384, 3) and photo.std() > 10, "the photo is missing"

    def expect(want: Any, form: str, tolerance: int = 0, **values: str) -> None:
        got, error = enter(page, form, **values)
        assert not error, f"{values}: {error}"
        assert got.shape == want.shape and np.abs(got - want).max() <= tolerance, values

    for mode in ["reflect", "wrap", "edge", "maximum", "median"]:
        want = np.pad(photo, [(300, 300), (300, 300), (0, 0)], mode)  # type: ignore[call-overload]
        # NumPy rounds a median of integers after each axis.
        expect(want, "pad", int(mode == "median"), width="300", border=mode)
    expect(photo[40:-40, 40:-40], "pad", width="-40", border="edge")
    sheet = photo.reshape(72, 4, 96, 4, 3).transpose(1, 0, 3, 2, 4).reshape(photo.shape)
    expect(sheet, "shuffle", block="4")

    _, error = enter(page, "rearrange", pattern="c h w -> c w x", sizes="{}")
    assert error.startswith("rearrange"), f"a bad pattern gave {error!r}"
    expect(photo.transpose(1, 0, 2), "rearrange", pattern="c h w -> c w h")
    print(f"example on {device}: passed")


def main() -> None:
    site, *folders = map(Path, sys.argv[1:])
    with serving(site) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)

        def new_page() -> Any:
            page = browser.new_page()
            page.set_default_timeout(TIMEOUT_MS)
            page.on("console", lambda message: print(message.text, flush=True))
            page.on("pageerror", lambda error: print(error, file=sys.stderr))
            return page

        run_cases(new_page(), url, folders)
        drive_example(new_page(), url, "WebGPU")
        without = new_page()
        without.add_init_script(HIDE_WEBGPU)
        drive_example(without, url, "Flex")


if __name__ == "__main__":
    main()
