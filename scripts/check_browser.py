"""Runs reference cases in headless Chromium, and then drives the example page.

python scripts/check_browser.py SITE CASES...

SITE holds the example, and the runner of tests/browser. `check_platform.sh browser` builds both.
"""

import base64
import io
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

# Without a GPU, Chromium then runs WebGPU on SwiftShader.
FLAGS = ["--enable-unsafe-webgpu"]
TIMEOUT_MS = 300_000
HIDE_WEBGPU = "delete Navigator.prototype.gpu"
FEIGN_A_CARD = "Object.defineProperty(GPUAdapter.prototype, 'info', { value: {} })"
FILES = ["page.js", "worker.js", "browser_example.js", "browser_example_bg.wasm", "chelsea.png"]


class SiteHandler(SimpleHTTPRequestHandler):
    """Serves the site, and under `/without/FILE/` the site with that file missing."""

    def do_GET(self) -> None:
        if self.path.startswith("/without/"):
            missing, _, rest = self.path.removeprefix("/without/").partition("/")
            self.path = "/missing" if rest == missing else f"/{rest}"
        super().do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving(site: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SiteHandler, directory=site)) as server:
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


class Shown(NamedTuple):
    picture: Any
    caption: str
    errors: dict[str, str]
    """By the name of the field that each stands under."""


def enter(page: Any, form: str, **values: str) -> Shown:
    """Fills in a form, and returns what it shows once it has drawn."""
    idle = f"#{form}[aria-busy=false]"
    page.wait_for_selector(idle)
    for name, value in values.items():
        field = page.locator(f"#{form} [name={name}]")
        field.select_option(label=value) if name in ("border", "mode") else field.fill(value)
    page.wait_for_selector(idle)
    png = page.locator(f"#{form} canvas").evaluate("canvas => canvas.toDataURL()").split(",")[1]
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"))
    errors = {
        error.get_attribute("id").split("-")[1]: error.text_content()
        for error in page.locator(f"#{form} .error:visible").all()
    }
    return Shown(picture.astype(int), page.locator(f"#{form} figcaption").text_content(), errors)


def expect(page: Any, want: Any, form: str, tolerance: int = 0, **values: str) -> None:
    got, caption, errors = enter(page, form, **values)
    assert not errors, f"{values}: {errors}"
    assert got.shape == want.shape and np.abs(got - want).max() <= tolerance, values
    assert caption == str([3, *want.shape[:2]]), caption


def expect_error(page: Any, form: str, field: str, words: str, **values: str) -> None:
    picture, caption, errors = enter(page, form, **values)
    assert list(errors) == [field] and words in errors[field], f"{values}: {errors}"
    assert not caption and not picture.any(), f"{values}: the old result still shows"


def check_pictures(page: Any) -> None:
    photo = enter(page, "pad", width="0").picture
    assert photo.shape == (288, 384, 3) and photo.std() > 10, "the photo is missing"
    for mode in ["reflect", "wrap", "edge", "maximum", "median"]:
        want = np.pad(photo, [(300, 300), (300, 300), (0, 0)], mode)  # type: ignore[call-overload]
        # NumPy rounds a median of integers after each axis.
        expect(page, want, "pad", int(mode == "median"), width="300", border=mode)
    expect(page, photo[40:-40, 40:-40], "pad", border="edge", width="-40")

    sheet = photo.reshape(72, 4, 96, 4, 3).transpose(1, 0, 3, 2, 4).reshape(photo.shape)
    expect(page, sheet, "shuffle", block="4")
    assert page.locator("#shuffle output").text_content() == "4"

    # A third of the width: without antialiasing, each output lies on one pixel's centre.
    for mode, kind in [("linear", Image.Resampling.BILINEAR), ("cubic", Image.Resampling.BICUBIC)]:
        smooth = np.asarray(Image.fromarray(photo.astype(np.uint8)).resize((128, 96), kind))
        expect(page, np.hstack([photo[1::3, 1::3], smooth]), "resize", 1, width="128", mode=mode)

    # A picture that is too wide once left the canvas broken for all that came after it.
    wide = "c h w -> c 1 (h w)"
    expect_error(page, "rearrange", "pattern", "too wide to draw", sizes="", pattern=wide)
    expect(page, photo.transpose(1, 0, 2), "rearrange", pattern="c h w -> c w h")
    halves = np.hstack(np.vsplit(photo, 2))
    expect(page, halves, "rearrange", pattern="c (i h) w -> c h (i w)", sizes="i = 2")


def check_errors(page: Any) -> None:
    expect_error(page, "pad", "width", "from -100 to 400", width="401")
    expect_error(page, "pad", "width", "whole number", width="")
    expect_error(page, "rearrange", "pattern", "`x`", pattern="c h w -> c w x", sizes="")
    expect_error(page, "rearrange", "pattern", "not a picture", pattern="c h w -> h w c")
    expect_error(page, "rearrange", "sizes", "lack a size", pattern="c (i h) w -> c h (i w)")
    expect_error(page, "rearrange", "sizes", "288", sizes="i = 5")
    expect_error(page, "rearrange", "sizes", "such as i = 4", sizes="i = two")


def wait_for_device(page: Any, device: str) -> None:
    page.get_by_text(f"Running on {device}").or_(page.locator("#failure:visible")).wait_for()
    assert not (failure := page.locator("#failure").text_content()), failure


def drive_example(page: Any, url: str) -> None:
    page.goto(url)
    # The adapter is a software one.
    wait_for_device(page, "Flex")
    for device in ["Flex", "WebGPU"]:
        page.select_option("#device", device)
        wait_for_device(page, device)
        check_pictures(page)
        check_errors(page)
        print(f"example on {device}: passed", flush=True)

    # While a slow op runs, the page says so, and another device can take over.
    enter(page, "pad", width="401", border="median")
    page.fill("#pad [name=width]", "400")
    page.locator("#pad").get_by_text("Working").wait_for()
    page.select_option("#device", "Flex")
    wait_for_device(page, "Flex")
    assert enter(page, "pad").caption == "[3, 1088, 1184]"


def check_starts(new_page: Callable[[], Any], url: str) -> None:
    for script, device in [(HIDE_WEBGPU, "Flex"), (FEIGN_A_CARD, "WebGPU")]:
        with new_page() as page:
            page.add_init_script(script)
            page.goto(url)
            wait_for_device(page, device)
            assert page.locator("[value=WebGPU]").is_disabled() == (script == HIDE_WEBGPU)
    for file in FILES:
        with new_page() as page:
            page.goto(f"{url}/without/{file}/")
            page.locator("#failure").get_by_text(f"Could not load {file}").wait_for()
    print("example's start: passed")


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

        with new_page() as page:
            run_cases(page, url, folders)
        check_starts(new_page, url)
        with new_page() as page:
            drive_example(page, url)


if __name__ == "__main__":
    main()
