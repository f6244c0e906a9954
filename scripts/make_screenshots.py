"""Retakes the pictures in docs/images from the demo: `make screenshots`. Needs `chromium`."""

import io
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

IMAGES = Path(__file__).parent.parent / "docs" / "images"
WIDTH, COLOURS = 1280, 128


@contextmanager
def running_demo() -> Iterator[str]:
    """Gives what the demo has printed by the time that it serves."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with tempfile.TemporaryDirectory() as data:
        command = [sys.executable, "-m", "earlybell", "demo", "--no-browser"]
        command += ["--port", str(port), "--data", data]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        ) as demo:
            try:
                printed = ""
                for line in demo.stdout or ():
                    printed += line
                    if "Ctrl-C stops" in line:
                        break
                else:
                    sys.exit(f"The demo did not start:\n{printed}")
                yield printed
            finally:
                demo.terminate()
                demo.communicate()


def sign_in(browser: Browser, printed: str, role: str) -> Page:
    page = browser.new_page(viewport={"width": WIDTH, "height": 800})
    page.goto(re.findall(rf"{role}.*:\n(http\S+)", printed)[0])
    return page


def follow(page: Page, selector: str) -> None:
    with page.expect_navigation():
        page.locator(selector).first.click()


def save(page: Page, name: str, height: int) -> None:
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    path = IMAGES / f"{name}.png"
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)
    print(f"{path}: {path.stat().st_size // 1000} kB")


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("Install chromium first.")
    with running_demo() as printed, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        adviser = sign_in(browser, printed, "An adviser")
        save(adviser, "inbox", 720)
        follow(adviser, "nav a[href='/students']")
        save(adviser, "my-students", 720)
        follow(adviser, "nav a[href='/inbox']")
        follow(adviser, "tr:has-text('Stopped'):has-text('classes') th a")
        save(adviser, "student", 1080)
        lecturer = sign_in(browser, printed, "The lecturer")
        follow(lecturer, "nav a[href='/campus']")
        follow(lecturer, "tbody th a")
        save(lecturer, "course", 1190)


if __name__ == "__main__":
    main()
