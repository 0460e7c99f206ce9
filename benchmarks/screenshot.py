"""Photograph the top of a report, for the README.

python benchmarks/screenshot.py demo/transcript.html docs/report.png
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description="Photograph the top of a report in Chromium.")
    parser.add_argument("report", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--width", type=int, default=1160, help="in CSS pixels; a phone has about 390")
    parser.add_argument("--through", default=".breakdown", help="a CSS selector; the image ends below its first match")
    arguments = parser.parse_args()
    if not arguments.report.is_file():
        parser.error(f"there is no file {arguments.report}")
    if not (chromium := shutil.which("chromium")):
        parser.error("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": arguments.width, "height": 800}, device_scale_factor=1.5)
        page.goto(arguments.report.resolve().as_uri())
        last = page.query_selector(arguments.through) or page.query_selector(".opening")
        box = last.bounding_box()
        clip = {"x": 0, "y": 0, "width": arguments.width, "height": box["y"] + box["height"] + 24}
        page.screenshot(path=arguments.image, full_page=True, clip=clip)


if __name__ == "__main__":
    main()
