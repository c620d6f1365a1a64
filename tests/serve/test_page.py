"""The page, in a real browser."""

import csv
import io
import shutil

import pytest

import elit_bert
from elit_bert.serve import workers
from tests.serve.conftest import LONG_TEXT, PATIENCE, serving

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def tab():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        tab = browser.new_page(viewport={"width": 375, "height": 700})  # a phone
        tab.set_default_timeout(PATIENCE * 1000)
        tab.faults = []
        tab.on("pageerror", lambda error: tab.faults.append(error))
        tab.on("request", lambda sent: "//127.0.0.1:" in sent.url or tab.faults.append(sent.url))
        yield tab


@pytest.fixture
def page(tab, client):
    visit(tab, client)
    yield tab
    assert tab.faults == []


def visit(tab, client):
    tab.goto(f"http://127.0.0.1:{client.port}/")
    expect(tab.locator("#examples button").first).to_be_visible()


def parse(page, text):
    page.fill("#text", text)
    page.keyboard.press("Control+Enter")


def download(page, button):
    with page.expect_download() as started:
        page.locator(button).first.click()
    return started.value.path().read_text("utf-8-sig")


def test_the_keyboard_leads_from_an_example_to_the_notes_on_a_word(page):
    assert page.locator("#examples button").all_inner_texts() == ["English example"]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("2 sentences, 18 words")
    page.locator("[data-save=conllu]").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    notes = page.inner_text("#tip")
    assert notes.startswith("Warsaw is the object of “left”") and "Number=Sing" in notes
    assert "Confidence" in notes and "%" in notes
    assert page.locator("table").first.locator("tr").count() == 10
    page.keyboard.press("End")  # The tree scrolls, and the page stays as wide as the phone.
    assert page.evaluate("document.querySelector('.tree').scrollLeft") > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.keyboard.press("Escape")
    expect(page.locator("#tip")).to_be_hidden()


def test_the_text_chooses_the_model_until_the_user_does(tab, fast):
    with serving({"english": fast, "chinese": elit_bert.load("chinese", threads=1)}) as client:
        visit(tab, client)
        for text, model in (("我们今天见面。", "chinese"), ("It rains here.", "english")):
            parse(tab, text)
            expect(tab.locator("#model")).to_have_value(model)
            expect(tab.locator("#count")).to_have_text("1 sentence, 4 words")
        tab.select_option("#model", "english")
        parse(tab, "我们今天见面。")
        expect(tab.locator("#warning")).to_contain_text("seems to be in Chinese")


def test_users_text_stays_text_in_the_page_and_in_downloads(page, fast, capsys):
    words = ["<img/src=x>", "😀", "=1+1", "</text><b>", "&amp;"]
    page.select_option("#model", "bare")
    parse(page, " ".join(words))
    expect(page.locator(".text")).to_have_text(" ".join(words))
    page.hover("[data-word='1']")
    assert page.inner_text("#tip").startswith(words[0])
    assert page.locator("main img, #tip img, .tree b").count() == 0
    rows = list(csv.DictReader(io.StringIO(download(page, "[data-save=csv]"))))
    assert [row["form"] for row in rows] == [word.replace("=1", "'=1") for word in words]
    assert f"# text = {' '.join(words)}\n" in download(page, "[data-save=conllu]")
    for kind in ("svg", "tex"):
        elit_bert.show(fast([words]), to=kind, rows="upos")
        assert download(page, f"[data-draw={kind}]") == capsys.readouterr().out


def test_entities_are_marked(page, monkeypatch):
    def with_entities(pipeline, sentences, *rest, fill=workers._fill):
        fill(pipeline, sentences, *rest)
        for token in sentences[0]:
            token.ner = {"Ann": "B-PER", "Lee": "I-PER"}.get(token.form, "O")

    monkeypatch.setattr(workers, "_fill", with_entities)
    parse(page, "I don't 😀 know Ann Lee.")
    expect(page.locator("mark[data-label=person]")).to_have_text("Ann Lee")


def test_a_dropped_file_is_parsed_or_explained(page):
    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, ["a.txt", list("The café shut.\r\n".encode("utf-16"))])
    expect(page.locator(".text")).to_have_text("The café shut.")
    page.evaluate(drop, ["b.txt", list("café".encode("cp1252"))])
    expect(page.locator("#error")).to_contain_text("b.txt is not plain text in UTF-8. Save it")
    parse(page, "It " + "a" * 2001)
    expect(page.locator("#error")).to_contain_text("2,000 characters long. Change that part")
    assert len(page.input_value("#text")) == 2004


def test_a_long_text_shows_its_progress_and_a_lost_server_is_explained(
    tab, fast, gate, monkeypatch
):
    monkeypatch.setattr(workers, "_BLOCK_WORDS", 190)
    with serving({"english": fast, "chinese": fast}) as client:
        visit(tab, client)
        assert tab.locator("#examples button").all_inner_texts() == ["English example", "中文示例"]
        parse(tab, LONG_TEXT + LONG_TEXT.strip() + " " + LONG_TEXT[:320])
        expect(tab.locator("#count")).to_have_text("Parsing: 30 sentences, 240 words")
        assert 0.4 < tab.evaluate("document.querySelector('progress').value") < 0.5
        gate.set()
        expect(tab.locator("#count")).to_have_text("70 sentences, 560 words")
        tab.click("#more")
        expect(tab.locator(".tree")).to_have_count(20)
    parse(tab, "Kept.")
    expect(tab.locator("#error")).to_contain_text("Start `elit-bert serve` again")
    assert tab.input_value("#text") == "Kept." and tab.faults == []
