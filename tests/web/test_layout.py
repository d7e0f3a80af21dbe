"""The page on small screens, by keyboard alone, and as an accessibility checker sees it."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image

from tests.support import plain
from tests.web.browsers import everywhere, in_chromium
from tests.web.serving import as_text, failed, winner

PHONE, TABLET, LAPTOP = (360, 640), (1024, 768), (1280, 800)
RENDERS = {
    "picture": lambda *_: Image.new("RGB", (1200, 800), "teal"),
    "sound": lambda *_: (8000, np.zeros(8000)),
    "text": lambda setting, *_: as_text(setting) + "\nand a line more" * 99,
}


def off_screen(tab):
    """The controls and messages that need scrolling, or are cut off."""
    cut_off = """((box, board) =>
      box.left < 0 || box.top < 0 || box.right > innerWidth || box.bottom > (board?.bottom ?? innerHeight) + 1
      || (node.matches("#hint, button") && node.scrollHeight > node.clientHeight + 1)
    )(node.getBoundingClientRect(), node.closest("#board")?.getBoundingClientRect()) && node.textContent"""
    return [text for text in tab.each("button, input, .content, #problem, #hint", cut_off) if text is not False]


@pytest.mark.parametrize("kind", RENDERS)
@pytest.mark.slow
def test_everything_is_on_screen_and_four_options_are_never_three_and_one(kind, start, visit):
    tab = visit(start(plain(), RENDERS[kind], n_options=4).owner).ready()
    for size in (PHONE, PHONE[::-1], TABLET, LAPTOP):
        tab.resize(*size)
        assert off_screen(tab) == [], size
        assert len(set(Counter(box["top"] for box in tab.boxes(".option")).values())) == 1, size


@in_chromium
@pytest.mark.parametrize("kind", RENDERS)
@pytest.mark.parametrize("more", [{}, {"reference": {"x": 0, "y": 0}}, {"answer": "graded"}], ids=str)
@pytest.mark.slow
def test_both_options_fit_a_small_phone_on_its_side(kind, more, start, visit):
    tab = visit(start(plain(), RENDERS[kind], **more).judge).ready()
    for size in ((568, 320), (640, 360), (667, 331), (699, 300)):
        tab.resize(*size)
        assert off_screen(tab) == [], size


@in_chromium
@pytest.mark.slow
def test_where_the_page_must_scroll_all_are_seen_before_a_pick_and_flip_stays_put(start, visit):
    tab = visit(start(duels := plain(), RENDERS["picture"], n_options=8).judge, (320, 400))
    tab.press("1")
    tab.sees("Scroll to")
    assert duels.history == []
    for position in range(8):
        tab.evaluate(f"document.querySelectorAll('.content')[{position}].scrollIntoView()")
        tab.wait_for(f"!document.body.innerText.includes('Scroll to {'ABCDEFGH'[position]}')")
        tab.ready()
    tab.press("1")
    assert len(duels.history) == 1
    tab.evaluate("document.querySelector('#flip').scrollIntoView()")
    before = tab.boxes("#flip")
    for _ in range(3):
        tab.click("Flip in place")
        assert tab.ready().boxes("#flip") == before


OUT_OF_REACH = """(node.scrollIntoView({ block: "nearest" }), ((box) =>
  box.left < 0 || box.right > innerWidth || box.height < 12
  || !node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))
)(node.getBoundingClientRect()) && node.outerHTML)"""


@in_chromium
@pytest.mark.parametrize(("kind", "answer"), [("picture", "pick"), ("text", "graded")])
def test_on_the_smallest_screens_options_are_large_and_controls_in_reach(kind, answer, start, visit):
    reference = RENDERS["text"]({}) if kind == "text" else None
    tab = visit(start(plain(), RENDERS[kind], answer=answer, reference=reference).owner).ready()
    for size, text in [((844, 340), 16), ((320, 568), 16), ((390, 740), 32), ((844, 340), 24)]:
        tab.evaluate(f"document.documentElement.style.fontSize = '{text}px'")
        tab.resize(*size)
        sizes = []
        for key in ("f", "Esc"):
            tab.press(key)
            assert not any(tab.each("button, a, input, #count, .content", OUT_OF_REACH)), (size, text, key)
            if kind == "text":
                assert min(box["height"] for box in tab.boxes(".text")) >= 3 * text, (size, text, key)
            else:
                sizes.append(min(min(box["width"], 1.5 * box["height"]) for box in tab.boxes("img")))
        assert kind == "text" or (sizes[0] >= 230 and sizes[0] >= sizes[1] >= 80), (size, text)


@in_chromium
def test_by_touch_on_a_phone(start, visit):
    tab = visit(start(duels := plain(), RENDERS["text"], question="Which reply would you send?").owner, PHONE).ready()
    assert tab.boxes("main")[0]["top"] < 60
    tab.click("Flip in place", pointer="touch")
    tab.click("Skip", pointer="touch")
    tab.ready().click("A is better", pointer="touch")
    tab.sees("Flip to B before you answer")
    assert off_screen(tab) == []
    tab.click("Side by side", pointer="touch")
    assert off_screen(tab) == []
    shown = tab.each(".text", "(node.scrollTop = 9999, node.textContent)")
    tab.ready().click("B is better", pointer="touch")
    tab.sees("1 answer so far")
    assert shown[1].startswith(as_text(winner(duels.history[0])))
    assert tab.each(".text, #board, html", "node.scrollTop") == [0] * 4, "A new duel opens at its beginning."


@everywhere
@pytest.mark.slow
def test_by_tab_and_enter_alone(start, visit):
    tab = visit(start(duels := plain()).owner)
    shown = tab.options()
    tab.tab_to("Your name")
    tab.type("stuf")  # Each of these letters is a key of the page, too.
    tab.tab_to("Option A is Broken")
    tab.type("Space")
    tab.tab_to("B is better")
    tab.press("Enter")
    assert [(a.judge, winner(a), failed(a)) for a in duels.history] == [("stuf", shown[1], shown[:1])]
    assert tab.focused().startswith("B is better"), "The next duel keeps the place."
    tab.tab_to("Finish", key="⇧Tab")
    tab.type("Enter")
    tab.tab_to("End the test")
    assert tab.faults() == []
    tab.type("Enter")
    tab.sees("Finished: the results")
    tab.ready().tab_to("Report")


@in_chromium
@pytest.mark.parametrize(
    ("kind", "answer", "scheme"),
    [("picture", "pick", "light"), ("sound", "slider", "dark"), ("text", "rank", "dark"), ("sound", "rank", "light")],
)
@pytest.mark.slow
def test_the_accessibility_checker_finds_nothing(kind, answer, scheme, start, visit):
    render = RENDERS[kind]
    tab = visit(start(plain(), render, answer=answer, contexts=["cafe"], reference={"x": 0, "y": 0}).judge).ready()
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    tab.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    assert tab.faults() == []
    tab.press("f", "1", "⇧1", "Enter")
    tab.resize(*PHONE)
    assert tab.faults() == []
    tab.click("Leave")
    tab.sees("Thank you")
    assert tab.faults() == []
    tab.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert [fault[0] for fault in tab.faults()] == ["label"], "The checker does find a fault."
