"""Take a screenshot of a conversation with `pgchat serve` in Chromium, for the README."""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright
from served import served

QUESTIONS = ["Who built the lighthouse?", "Can I bring my dog?", "How long until I get my money back?"]
PICTURE = Path(__file__).parents[1] / "docs" / "demo.png"


def take_screenshots(page: Page, args: argparse.Namespace) -> None:
    for number, question in enumerate(args.say or QUESTIONS, start=1):
        page.get_by_label("Your message").fill(question)
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".reply")).to_have_count(number)
        print(f"{question}\n  {page.locator('.reply .text').last.inner_text()}")
    save(page, args.out)
    if args.comparison:
        page.get_by_role("button", name="Compare searches").click()
        expect(page.locator(".search")).to_have_count(2)
        save(page, args.comparison)


def save(page: Page, path: Path) -> None:
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)  # The source is fetched after the reply.
    page.screenshot(path=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `pgchat serve`.")
    parser.add_argument("--say", action="append", metavar="TEXT", help="a message; repeat it for more")
    parser.add_argument("--out", type=Path, default=PICTURE)
    parser.add_argument("--comparison", type=Path, metavar="FILE", help="also capture the two searches")
    args, serving = parser.parse_known_args()
    if not (chromium := shutil.which("chromium")):
        parser.error("`chromium` is not on PATH")
    expect.set_options(timeout=60_000)
    with served(serving) as (address, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1180, "height": 760})
        page.goto(address)
        take_screenshots(page, args)


if __name__ == "__main__":
    main()
