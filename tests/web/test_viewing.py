"""Looking closely at pictures, and reading texts."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import ActionChains

import duelsampler as ds
from tests.support import plain
from tests.web.browsers import eventually, in_chromium

SPOT = """[(node.scrollLeft + node.clientWidth / 2) / node.scrollWidth,
           (node.scrollTop + node.clientHeight / 2) / node.scrollHeight]"""


def contrast_on_screen(tab, box):
    """Between neighbouring pixels, in the middle of the box."""
    screen = Image.open(io.BytesIO(base64.b64decode(tab.driver.get_screenshot_as_base64()))).convert("L")
    x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
    return np.abs(np.diff(np.asarray(screen, int)[y, x : x + 50])).mean()


@in_chromium
def test_a_large_picture_is_seen_pixel_for_pixel_and_all_stay_on_one_spot(start, visit):
    def render(setting):
        """Stripes one pixel wide, which are an even grey at any smaller size."""
        return np.tile(np.uint8([128 - setting["depth"], 128 + setting["depth"]]), (2000, 1500))

    tab = visit(start(duels := plain({"depth": ds.Ordinal([10, 50])}), render).owner).ready()
    assert max(contrast_on_screen(tab, box) for box in tab.boxes(".pane")) < 15
    tab.click("Zoom in")
    assert sorted(contrast_on_screen(tab, box) for box in tab.boxes(".pane")) == [20, 100]
    pane = tab.evaluate("document.querySelector('.pane')")
    ActionChains(tab.driver, duration=0).drag_and_drop_by_offset(pane, -150, 100).perform()
    spot = pytest.approx([0.55, 0.45], abs=0.002)
    eventually(lambda: tab.each(".pane", SPOT) == [spot, spot])
    for key, width in [("f", 3000), ("f", 3000), ("+", 6000), ("f", 6000), ("Enter", 6000)]:
        tab.press(key)
        eventually(lambda: tab.each(".pane", SPOT) == [spot])
        assert tab.each("img", "node.width") == [width]
    assert len(duels.history) == 1, "The spot outlasts the duel."
    tab.press("-", "-")
    assert tab.each("img", "node.width < innerWidth") == [True]


LEFT_OF = """arguments[0].map((word) => {
  const walker = document.createTreeWalker(document.querySelector(".text"), NodeFilter.SHOW_TEXT), range = new Range();
  while (!walker.nextNode().data.includes(word));
  range.setStart(walker.currentNode, walker.currentNode.data.indexOf(word));
  range.setEnd(walker.currentNode, range.startOffset + word.length);
  return range.getBoundingClientRect().left;
})"""


@in_chromium
def test_each_paragraph_runs_its_own_way_whatever_its_first_word(start, visit):
    arabic, english = ["iPhone", "هاتف", "جميل", "Apple", "ممتاز"], ["Plain", "words."]
    tab = visit(start(plain(), lambda setting: " ".join(arabic) + "\n" + " ".join(english)).owner).ready()
    assert (np.diff(tab.evaluate(LEFT_OF, arabic)) < 0).all()
    assert (np.diff(tab.evaluate(LEFT_OF, english)) > 0).all()


PLACE_SOME_FRAMES_LATER = """(async () => {
  for (let frame = 0; frame < 10; frame++) await new Promise(requestAnimationFrame);
  return document.querySelector(".front .text").scrollTop;
})()"""


def test_flipping_between_long_texts_keeps_the_place_and_keys_scroll_the_one_on_show(start, visit):
    def place():
        return tab.each(".text", "node.scrollTop")[0]

    def page_down():
        before = place()
        tab.type("PageDown")
        eventually(lambda: before < place() == tab.evaluate(PLACE_SOME_FRAMES_LATER))
        return place()

    tab = visit(start(plain(), lambda setting: "A line.\n" * 300).owner)
    tab.press("f")
    tab.evaluate("document.querySelector('.text')").click()
    first = page_down()
    tab.click("Flip in place")
    assert (tab.each(".option", "node.ariaLabel"), place()) == (["Option B"], first)
    second = page_down()
    tab.press("f")
    assert place() == second > first > 0
