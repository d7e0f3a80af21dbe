"""Starts each browser through its own WebDriver, and acts in a tab as a person would."""

import json
import os
import shutil
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common import JavascriptException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

# A test runs in Chromium, and among the slow tests in Firefox, unless it has one of these marks.
everywhere = pytest.mark.parametrize("engine", ["chromium", "firefox", pytest.param("webkit", marks=pytest.mark.slow)])
in_chromium = pytest.mark.parametrize("engine", ["chromium"])

PATIENCE_SECONDS = int(os.environ.get("DUELSAMPLER_TEST_PATIENCE", 90))
KEYS = {"←": Keys.LEFT, "→": Keys.RIGHT, "Enter": Keys.ENTER, "Esc": Keys.ESCAPE, "Space": Keys.SPACE, "Tab": Keys.TAB}
KEYS["PageDown"] = Keys.PAGE_DOWN


def program(*names):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/sbin"])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    assert found, f"{names[0]} is not installed: `make test` installs it."
    return found


def launch(engine, environment):
    if engine == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location, options.enable_bidi = program("chromium", "chromium-browser"), True
        flags = "headless disable-gpu disable-quic disable-background-networking disable-component-update"
        for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"), env=environment))
    if engine == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = program("firefox-esr", "firefox"), True
        options.add_argument("-headless")
        return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"), env=environment))
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
    options.add_argument("--automation")
    return webdriver.WebKitGTK(options, webdriver.WebKitGTKService(program("WebKitWebDriver"), env=environment))


def eventually(probe):
    """Waits until `probe` returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.03)
    return result


_FIND = """
const name = (node) => (node.ariaLabel ?? (node.labels?.[0] ?? node).textContent).trim();
const shown = (node) => node.checkVisibility({ visibilityProperty: true });
const controls = [...document.querySelectorAll("button, a, input, summary, jp-button")];
return controls.find((node) => shown(node) && name(node).startsWith(arguments[0]));
"""


class Tab:
    def __init__(self, driver, handle):
        self._driver, self.handle = driver, handle

    @property
    def driver(self):
        if getattr(self._driver, "tab_in_use", None) is not self:
            self._driver.switch_to.window(self.handle)
            self._driver.tab_in_use = self
        return self._driver

    def resize(self, width, height):
        if self.driver.capabilities.get("webSocketUrl"):
            self.driver.browsing_context.set_viewport(context=self.handle, viewport={"width": width, "height": height})
        else:
            self.driver.set_window_size(width, height)
        self.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression="node.textContent"):
        """`expression` for each `node` that matches and is on show."""
        nodes = "[...document.querySelectorAll(arguments[0])]"
        shown = "node.checkVisibility({ visibilityProperty: true })"
        return self.evaluate(f"{nodes}.filter((node) => {shown}).map((node) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "node.innerText.trim()")

    def rows(self, selector):
        return self.each(f"{selector} tbody tr", "[...node.cells].map((cell) => cell.innerText.trim())")

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def wait_for(self, expression):
        def probe():
            try:
                return self.evaluate(expression)
            except JavascriptException:  # One page is giving way to the next.
                return None

        try:
            return eventually(probe)
        except AssertionError:
            raise AssertionError(f"Never {expression} on: {self.evaluate('document.body.innerText')}") from None

    def sees(self, text):
        self.wait_for(f"document.body.innerText.includes({json.dumps(text)})")

    def ready(self):
        self.wait_for("document.querySelector('#options, main[aria-busy]').ariaBusy === 'false'")
        return self

    def options(self):
        """The settings on screen, where `render` wrote them as JSON."""
        texts = "[...document.querySelectorAll('.option .text')].map((node) => node.textContent)"
        return [json.loads(text) for text in self.ready().evaluate(texts)]

    def type(self, *keys):
        """Presses keys at once, whether or not the page is ready. "⇧1" holds Shift."""
        chain = ActionChains(self.driver, duration=0)
        for key in keys:
            plain = KEYS.get(key.removeprefix("⇧"), key.removeprefix("⇧"))
            chain.key_down(Keys.SHIFT).send_keys(plain).key_up(Keys.SHIFT) if "⇧" in key else chain.send_keys(plain)
        chain.perform()

    def press(self, *keys):
        for key in keys:
            self.ready().type(key)
        self.ready()

    def strike(self, key, code, shift=False):
        """In Chromium, a key of any layout: what it types, and where it lies."""
        for kind in ("keyDown", "keyUp"):
            event = {"type": kind, "key": key, "code": code, "modifiers": 8 * shift}
            self.ready().driver.execute_cdp_cmd("Input.dispatchKeyEvent", event)

    def control(self, name):
        return eventually(lambda: self.driver.execute_script(_FIND, name))

    def click(self, name, times=1, pause=0.1, pointer="mouse"):
        """Further clicks land on the same spot, whatever is there by then."""
        control = self.control(name)
        self.evaluate("arguments[0].scrollIntoView({ block: 'nearest' })", control)
        actions = ActionBuilder(self.driver, mouse=PointerInput(pointer, pointer), duration=0)
        actions.pointer_action.move_to(control).click()
        for _ in range(times - 1):
            actions.pointer_action.pause(pause).click()
        actions.perform()

    def drag(self, name, by):
        ActionChains(self.driver, duration=0).drag_and_drop_by_offset(self.control(name), by, 0).perform()

    def focused(self):
        return self.evaluate("((node) => node.ariaLabel ?? node.textContent)(document.activeElement)")

    def tab_to(self, name, key="Tab"):
        for _ in range(20):
            self.type(key)
            if self.focused().startswith(name):
                assert self.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
                return
        raise AssertionError(f"The keyboard does not reach {name}.")

    def faults(self):
        """What axe, the accessibility checker, finds."""
        if not self.evaluate("'axe' in window"):
            self.driver.execute_script(Path(sys.prefix, "node_modules/axe-core/axe.min.js").read_text())
        listed = "violations.map(({ id, nodes }) => [id, nodes.map((node) => node.html + node.failureSummary)])"
        return self.evaluate(f"axe.run().then(({{ violations }}) => {listed})")

    def give_name(self, name):
        self.click("Your name")
        self.type(name, "Enter")

    def reload(self):
        self.driver.refresh()
        return self
