"""Run a script on a page in a real browser, in dark mode and with no network."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest


def evaluated(page, script, folder):
    """What the body of a JavaScript function returns."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    probe = f"<script>document.body.textContent = JSON.stringify((() => {{{script}}})())</script>"
    (folder / "probed.html").write_bytes(page.read_bytes() + probe.encode())
    flags = ["--headless", "--disable-gpu", "--blink-settings=preferredColorScheme=0", "--dump-dom"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += ["--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, (folder / "probed.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    return json.loads(html.unescape(re.search(r"<body[^>]*>(.*?)\s*</body>", done.stdout, re.DOTALL)[1]))
