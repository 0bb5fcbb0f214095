"""Starts headless Chromium, without background connections."""

import os
import shutil

from selenium import webdriver

_ARGUMENTS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1280,1000"),
]


def has_chromium():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


def start_browser():
    """Returns a driver as a context manager. With explicit paths, Selenium downloads nothing."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for argument in [*_ARGUMENTS, *["--no-sandbox"] * is_root]:
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
