"""The tray app on the headless desktop, as seen from the bus."""

import json
import subprocess
import time

from rig.world import until


def desk(*arguments):
    return subprocess.run(["desk", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def start_tray():
    app = subprocess.Popen(["turnminder-tray"], stderr=subprocess.PIPE, text=True)
    until("the icon", lambda: json.loads(desk("tray")))
    return app


def tray():
    return json.loads(desk("tray"))[0]


def windows():
    return [window for window in json.loads(desk("windows")) if window["title"] == "turnminder"]


def close_window():
    """Presses the closing keys again if need be, since a synthetic keystroke can go astray."""

    def closed():
        desk("close")
        deadline = time.monotonic() + 5
        while windows() and time.monotonic() < deadline:
            time.sleep(0.05)
        return not windows()

    until("the window close", closed)


def notes(title=""):
    """Every notification so far whose title has this text; one that was replaced stands once for each time."""
    return [note for note in map(json.loads, desk("notes").splitlines()) if title in note["summary"]]


def note(title, count=1, patience=40):
    """Waits until it has been shown `count` times, and returns the last."""
    return until(lambda: f"{title!r} {count} times in {notes()}", lambda: notes(title)[count - 1 :], patience)[-1]


def withdrawn(title, patience=10):
    """Waits until the app has taken it off the screen."""
    until(lambda: f"{title!r} withdrawn in {notes()}", lambda: notes(title)[-1]["closed"] == 3, patience)


def press(title, key):
    desk("act", note(title)["id"], key)
