"""Debian's Firefox, driven over WebDriver BiDi. Playwright drives only its own build."""

import base64
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect


class Firefox:
    def __init__(self, socket):
        self._socket, self.errors = socket, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def open(self, path, width=1280, height=720):
        """Load a report, and wait until it is drawn."""
        self._send(
            "browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": height}
        )
        self._send("browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete")
        self.wait_for("'ready' in document.body.dataset")

    def evaluate(self, expression):
        script = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        done = self._send(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def wait_for(self, condition):
        self.evaluate(f"new Promise((done) => setInterval(() => ({condition}) && done(), 50))")

    def press(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": "key", "id": "keys", "actions": strokes}],
        )

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot", context=self._tab)["data"])

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox(profile):
    """It has WebGL only on a display, so it gets a virtual one."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and shutil.which("Xvfb")):
        pytest.skip("needs Firefox and Xvfb on the PATH")
    (profile / "user.js").write_text('user_pref("webgl.force-enabled", true);')
    with _running(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], r"^(\d+)$") as display:
        command = [
            program,
            "--no-remote",
            "--profile",
            profile,
            "--remote-debugging-port",
            "0",
            "about:blank",
        ]
        with (
            _running(command, r"listening on (ws://\S+)", DISPLAY=f":{display}") as address,
            connect(f"{address}/session", max_size=None, proxy=None) as socket,
        ):
            yield Firefox(socket)


@contextmanager
def _running(command, announcement, **environment):
    """Run a program for the length of the block, which gets what it announces on starting."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **output) as process:
        try:
            yield next(found[1] for line in process.stdout if (found := re.search(announcement, line)))
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:  # Firefox can hang while it shuts down
                process.kill()
