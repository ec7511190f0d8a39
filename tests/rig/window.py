"""The real tray app on the test desktop, and a person's eyes and hands in its window, through WebKitWebDriver."""

import json
import os
import socket
import subprocess
import urllib.error
import urllib.request

from rig.desktop import close_window, desk, windows
from rig.world import until

INSPECTOR, DRIVER = 4446, 4444
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
ENTER, ESCAPE, DOWN = "\ue007", "\ue00c", "\ue015"
# Elements are found as a screen reader names them, so a control with no label cannot be used in a test.
FIND = """
const [scope, selector, name] = arguments;
const names = (element) => [
  element.getAttribute("aria-label"),
  ...[element, ...(element.labels ?? [])].flatMap((each) => [each.textContent, each.firstElementChild?.textContent]),
].map((text) => text?.trim());
const found = [...document.querySelectorAll(`${scope} :is(${selector})`)].find((element) =>
  !element.closest("[inert]") && element.getAttribute("aria-disabled") !== "true" && names(element).includes(name));
found?.scrollIntoView({ block: "nearest" });
return found;
"""
READ = """
const shown = [...document.querySelectorAll(arguments[0])].filter((element) => !element.closest("[inert]"));
return shown.map((element) => (element.matches("input, textarea") ? element.value : element.textContent));
"""


def row(agent):
    return f'[data-agent="{agent}"]'


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Window:
    """Starts the app and opens its window with a click on the tray. The seal ends both programs."""

    def __init__(self, **environment):
        automation = {"TAURI_WEBVIEW_AUTOMATION": "true", "WEBKIT_INSPECTOR_SERVER": f"127.0.0.1:{INSPECTOR}"}
        self.app = subprocess.Popen(["turnminder-tray"], env={**os.environ, **automation, **environment})
        self.click_tray()
        until("the inspector", lambda: listening(INSPECTOR))
        self.driver = None
        self.attach()

    def call(self, path, method="POST", **body):
        data = json.dumps(body).encode() if method == "POST" else None
        try:
            with urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, method=method), timeout=60
            ) as reply:
                return json.load(reply)["value"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{path}: {error.read().decode()}") from None

    def script(self, source, *arguments):
        return self.call("/execute/sync", script=source, args=arguments)

    def click_tray(self):
        desk("click")
        until("the window", windows)

    def close(self):
        close_window()

    def attach(self):
        """Starts a driver for the page, since one is of no use once its page has ended."""
        if self.driver:
            self.driver.kill()
            self.driver.wait()
        until("the window", windows)
        self.driver = subprocess.Popen(["WebKitWebDriver", f"--port={DRIVER}", f"--target=127.0.0.1:{INSPECTOR}"])
        until("the driver", lambda: listening(DRIVER))
        self.url = f"http://127.0.0.1:{DRIVER}/session"
        self.url += "/" + self.call("", capabilities={})["sessionId"]
        self.see("h1")

    def texts(self, selector):
        """The text of each match on the page in front, or for a field its value."""
        return self.script(READ, selector)

    def until(self, what, condition):
        return until(lambda: f"{what} in:\n{self.script('return document.body.innerText')}", condition)

    def see(self, selector, words=""):
        """Waits for a match that has these words, and returns its text."""
        return self.until(f"{selector} with {words!r}", lambda: [t for t in self.texts(selector) if words in t])[0]

    def miss(self, selector):
        self.until(f"{selector} go", lambda: not self.texts(selector))

    def use(self, selector, name, within, verb, **body):
        """A control that is redrawn just after it was found has not been used, and is looked for again."""

        def used():
            if not (found := self.script(FIND, within, selector, name)):
                return False
            try:
                self.call(f"/element/{found[ELEMENT]}/{verb}", **body)
            except AssertionError as error:
                if "stale element reference" not in str(error):
                    raise
                return False
            return True

        self.until(f"{name!r} within {within}", used)

    def press(self, name, within="body"):
        self.use("button, summary, input, option", name, within, "click")

    def type(self, name, text, within="body"):
        self.use("input, textarea", name, within, "value", text=text)

    def keys(self, text):
        strokes = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def point(self, selector):
        """Rests the pointer on an element, and returns that element."""
        self.see(selector)
        element = self.call("/element", using="css selector", value=selector)
        self.script("arguments[0].scrollIntoView({ block: 'nearest' })", element)
        move = {"type": "pointerMove", "origin": element, "x": 0, "y": 0}
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": [move]}])
        return element

    def open(self, agent):
        self.call(f"/element/{self.point(row(agent) + ' .head')[ELEMENT]}/click")
        self.see('[role="tablist"]')
