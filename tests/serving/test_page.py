"""The page in Chromium. The model is random, so a test that needs a certain quote gives it no other."""

import re
import shutil

import pytest
from desks import serving, until, write_pages
from playwright.sync_api import expect, sync_playwright

from pgchat.serving.access import Access

DESKTOP, PHONE = {"width": 1180, "height": 700}, {"width": 375, "height": 640}
MARKUP = "<img src=x onerror=window.ran=1> <b>bold</b> **stars** ${window.ran=1} &amp; is here."
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)):
        pytest.skip("the page's tests need `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens the page as a new visitor. It may raise no error, and ask nothing of any other site."""
    problems, visitors = [], []

    def new_visitor(client, viewport=DESKTOP, **options):
        visitors.append(browser.new_context(viewport=viewport, **options))
        page = visitors[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(client.address) or problems.append(asked.url))
        page.goto(client.address)
        return page

    yield new_visitor
    for visitor in visitors:
        visitor.close()
    assert problems == []


def send(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


def say(page, text="Where is the key?"):
    replies = page.locator(".reply").count()
    send(page, text)
    expect(page.locator(".reply")).to_have_count(replies + 1)
    return page.locator(".reply").nth(replies)


def upload(page, files):
    given = [{"name": name, "mimeType": "", "buffer": text.encode()} for name, text in files.items()]
    page.locator("input[type=file]").set_input_files(given)


def expect_uploads(page, names):
    expect(page.locator("#uploads li:not(.waiting) bdi")).to_have_text(names)


def serve_only(client, folder, pages):
    shutil.rmtree(folder)
    write_pages(folder, pages)
    client.desk.refresh()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_newest_reply_and_the_message_box_stay_in_view(visit, client, viewport):
    page = visit(client, viewport)
    for _ in range(7):
        expect(say(page).locator(".citation").last).to_be_in_viewport(ratio=1)
    expect(page.locator(".reply").first).not_to_be_in_viewport()
    expect(page.get_by_label("Your message")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(page.locator(".reply").last).to_be_in_viewport(ratio=0.99)


def test_a_reload_back_or_a_lost_connection_loses_nothing(visit, client):
    page = visit(client)
    upload(page, {"mine.txt": "The ring is in the cup."})
    reply = say(page).locator(".text").inner_text()
    page.get_by_label("Your message").fill("Half a thought")
    for leave_and_return in (page.reload, lambda: (page.goto(f"{client.address}/health"), page.go_back())):
        leave_and_return()
        expect_uploads(page, ["mine.txt"])
        expect(page.locator(".reply .text")).to_have_text([reply], use_inner_text=True)
        expect(page.get_by_label("Your message")).to_have_value("Half a thought")
    page.context.set_offline(True)
    send(page, "Offline?")
    expect(page.locator("p.waiting")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.locator(".reply")).to_have_count(2)

    other_tab = page.context.new_page()
    other_tab.goto(client.address)
    say(other_tab, "From another tab?")
    expect(page.locator(".question")).to_have_text(["Where is the key?", "Offline?", "From another tab?"])
    stranger = visit(client)
    expect(stranger.locator("#served-documents li")).to_have_count(2)
    assert stranger.locator(".question, #uploads li").count() == 0


def test_an_earlier_reply_shows_its_source_or_says_that_it_changed(visit, client, monkeypatch):
    monkeypatch.setattr("pgchat.replies.confidence.Beliefs.answer", lambda self, quote: "the shed")
    page, quote = visit(client), "The key 🔑 is in the shed."
    # Headings are never quoted. They put the quote far down, behind characters that JavaScript counts twice.
    above = "# 🏠 the shed\n\n" * 3000
    client.desk.library.documents = {"house.pdf": f"{above}\f# Keys\n\n{quote}"}
    first = say(page)
    expect(first.locator(".citation")).to_have_text("house.pdf Keys · page 2")
    expect(first.locator("strong")).to_have_text("the shed")
    upload(page, {"mine.txt": "The ring is in the cup."})
    page.get_by_label("Answer only from my files").check()
    say(page)
    expect(page.locator("#source mark")).to_have_text(["The ring is in the cup."])

    first.locator(".text").click()
    expect(page.locator("#source mark strong")).to_have_text("the shed")
    assert "".join(page.locator("#source mark").all_text_contents()) == quote
    expect(page.locator("#source mark").first).to_be_in_viewport()
    press(page, "Show earlier text")
    expect(page.locator("#source h3")).to_have_count(3001)

    client.desk.library.documents = {"house.pdf": "The key is lost."}
    first.locator(".citation").press("Enter")
    expect(page.locator("#source-note")).to_contain_text("has changed")
    assert page.locator("#source mark").count() == 0
    press(page, "Remove mine.txt")
    page.locator(".reply .text").last.click()
    expect(page.locator("#source-note")).to_contain_text("removed")


def test_another_passage_is_one_click_away(visit, client):
    page = visit(client)
    reply = say(page)
    reply.locator("summary").click()
    other = reply.locator(".other").first
    other.click()
    expect(page.locator("#source mark").first).to_have_text(other.locator(".words").text_content())
    assert other.locator(".words").text_content() not in reply.locator(".text").text_content()


def test_uploads_add_up_and_a_bad_one_loses_nothing(visit, client):
    page = visit(client)
    upload(page, {"a.txt": "The hat is red."})
    say(page)
    upload(page, {"b.txt": "The cup is blue.", "a.txt": "The hat is green.", "empty.txt": ""})
    expect_uploads(page, ["a.txt", "b.txt", "a (2).txt"])
    expect(page.locator("#composer .error")).to_have_text("empty.txt: it is empty")
    upload(page, {"logo.svg": '<svg xmlns="http://www.w3.org/2000/svg"><path d="M0 0h9v9z"/></svg>'})
    expect(page.locator("#composer .error")).to_have_text(re.compile("^logo.svg: .*image"))
    press(page, "Documents")
    page.get_by_text("Or paste text").click()
    page.get_by_label("Text to add").fill("The bell is old.")
    press(page, "Add this text")
    expect_uploads(page, ["a.txt", "b.txt", "a (2).txt", "Pasted text.txt"])
    expect(page.locator(".reply")).to_have_count(1)


def test_an_upload_is_told_from_a_served_file_of_its_name_and_a_proxy_s_limit_is_explained(visit, client):
    page = visit(client)
    client.desk.library.documents = {"house.md": "# No text to quote"}
    upload(page, {"house.md": "The ring is in the cup."})
    expect(say(page).locator(".citation")).to_have_text("house.md your file")
    expect(page.locator("#source-text")).to_have_text("The ring is in the cup.")
    page.route("**/page/ask", lambda route: route.fulfill(status=413, content_type="text/html", body="<h1>"))
    send(page, "And the key?")
    expect(page.locator("#turns .error")).to_contain_text("smaller files")


def test_what_is_done_while_a_reply_is_on_its_way_stands(visit, client):
    page, held = visit(client), []
    page.route("**/page/ask", lambda route: held.append(route))

    def next_request():
        until(lambda: page.wait_for_timeout(10) or held)
        return held.pop()

    send(page, "Forgotten?")
    forgotten = next_request()
    press(page, "New chat")
    forgotten.continue_()
    send(page, "First?")
    first = next_request()
    upload(page, {"mine.txt": "The ring is in the cup."})
    send(page, "Second?")
    page.get_by_label("Your message").fill("Third, half typed")
    first.continue_()
    second = next_request()
    sent = second.request.post_data_json
    assert (sent["history"][::2], list(sent["uploads"])) == (["First?", "Second?"], ["mine.txt"])
    second.fulfill(status=400, content_type="application/json", body='{"error": "too long"}')
    expect(page.locator("#turns .error")).to_contain_text("too long")
    press(page, "Try again")
    next_request().continue_()
    expect(page.locator(".reply")).to_have_count(2)
    expect(page.locator(".question")).to_have_text(["First?", "Second?"])
    expect(page.get_by_label("Your message")).to_have_value("Third, half typed")
    expect_uploads(page, ["mine.txt"])
    press(page, "New chat")
    press(page, "Undo")
    expect(page.locator(".reply")).to_have_count(2)


def test_a_phone_reaches_the_source_and_compares_in_one_column(visit, client):
    page = visit(client, PHONE, color_scheme="dark")
    say(page).locator(".text").click()
    expect(page.locator("#source mark").first).to_be_in_viewport()
    expect(page.get_by_label("Your message")).to_be_in_viewport(ratio=1)
    page.go_back()
    expect(page.locator("#source")).to_be_hidden()
    press(page, "Compare")
    expect(page.locator(".search")).to_have_count(2)
    plain, clustered = (search.bounding_box() for search in page.locator(".search").all())
    assert plain["x"] == clustered["x"] and plain["width"] > 0.85 * PHONE["width"]
    assert page.evaluate("document.body.scrollWidth") == PHONE["width"]
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 64


def test_the_comparison_shows_its_question_sorted_scores_and_what_only_one_search_found(
    visit, client, folder
):
    things = "key door lamp book boat coat ring map cup hat bell drum".split()
    serve_only(
        client, folder, {f"{thing}.txt": f"{thing.title()} is red. It is a {thing}." for thing in things}
    )
    page = visit(client)
    press(page, "Compare searches")
    expect(page.locator("#compare-note")).to_have_text("Ask a question first.")
    say(page)
    page.get_by_label("Beams").fill("")
    press(page, "Run both")
    expect(page.locator("#compare-note")).to_have_text("Beams must be a whole number from 2 to 100.")
    page.get_by_label("Beams").fill("4")
    page.get_by_label("Clusters").fill("4")
    press(page, "Run both")
    expect(page.locator(".search")).to_have_count(2)
    expect(page.locator("#compared")).to_have_text("Where is the key?")
    searches = page.locator(".search").all()
    found = [set(search.locator(".words").all_text_contents()) for search in searches]
    assert found[0] != found[1]
    for search, own, other in zip(searches, found, found[::-1], strict=True):
        scores = list(map(float, search.locator(".score").all_text_contents()))
        assert scores == sorted(scores, reverse=True) and search.locator(".chosen").count() == 1
        assert set(search.locator(".unique .words").all_text_contents()) == own - other


def test_lists_and_tables_are_rendered_and_markup_stays_text(visit, client):
    page = visit(client)
    for text, selector, expected in [
        ("| Key | Room |\n| --- | --- |\n| a\\|b | shed |", "th, td", ["Key", "Room", "a|b", "shed"]),
        ("Bring:\n\n7. a coat", "li > *", ["7.", "a coat"]),
        ("```\n# one\n- two\n```", "pre", ["# one - two"]),
        (MARKUP, "p", [MARKUP]),
    ]:
        client.desk.library.documents = {MARKUP: text}
        expect(say(page, MARKUP).locator(".text").locator(selector)).to_have_text(expected)
        expect(page.locator("#source-text").locator(selector)).to_have_text(expected)
    expect(page.locator(".question").last).to_have_text(MARKUP)
    expect(page.locator("#source-title")).to_have_text(MARKUP)
    assert page.locator("main, aside").locator("img, b").count() == 0 and page.evaluate("window.ran") is None


def test_the_keyboard_is_enough_and_the_key_is_asked_for_once(visit, chat, folder):
    with serving(chat, folder, Access(key="sesame")) as client:
        page = visit(client)
        expect(page.get_by_label("Enter the key")).to_be_focused()
        page.keyboard.type("sesame\n")
        expect(page.get_by_label("Your message")).to_be_focused()
        page.keyboard.type("Where is the key?\n")
        expect(page.locator(".reply")).to_have_count(1)
        for control in ("#add-files", ".reply summary", ".citation >> nth=-1"):
            page.keyboard.press("Shift+Tab")
            expect(page.locator(control)).to_be_focused()
        page.reload()
        expect(page.locator("#source mark").first).to_be_visible()
