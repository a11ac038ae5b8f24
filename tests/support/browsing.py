"""Drives the console in headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from serving import eventually

# All but the first keep Chromium from calling out.
FLAGS = [
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class Console:
    driver: webdriver.Chrome

    def open(self, server):
        self.driver.get(server.url("/"))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def editor(self, call, *arguments):
        script = f"return document.querySelector('.CodeMirror').CodeMirror.{call}(...arguments)"
        return self.driver.execute_script(script, *arguments)

    def start(self, sql, button="#run"):
        self.editor("setValue", sql)
        self.find(button).click()

    def await_end(self):
        eventually(self.find("#run").is_enabled)

    def run(self, sql, button="#run"):
        self.start(sql, button)
        self.await_end()

    def complaints(self):
        """What the browser has logged since the last call, such as a breach of the page's policy.
        A refused request is logged too, and is left out."""
        return [entry for entry in self.driver.get_log("browser") if entry["source"] != "network"]


@contextmanager
def browse(downloads):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium or chromedriver is missing: run scripts/setup.sh browser")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*FLAGS, "--window-size=1180,800", *(["--no-sandbox"] * (os.geteuid() == 0))]:
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    # Given the driver's path, Selenium neither looks for one online nor reports its use.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield Console(browser)
