"""Opening a page in headless Chromium."""

import os
import shutil
import subprocess
from tempfile import TemporaryDirectory

import pytest

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]


def _chromium(page, *flags):
    if not (
        browser := next(
            filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
        )
    ):
        pytest.skip("Chromium is not installed")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [browser, "--headless", "--disable-gpu", f"--user-data-dir={profile}", *_OFFLINE, *as_root]
        command += [*flags, page.resolve().as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def dom_of(page):
    """The page's HTML as the browser understood it."""
    return _chromium(page, "--dump-dom")


def screenshot(page, png, height=2400):
    _chromium(page, f"--screenshot={png}", f"--window-size=1200,{height}", "--hide-scrollbars")
    return png
