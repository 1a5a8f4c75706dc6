"""A pytest plugin that opens reports in Chromium."""

import csv
import io
import json
import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service


@pytest.fixture(scope="module")
def browser():
    # Without both paths, Selenium Manager would download the programs and send usage statistics.
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium, "chromium is not on PATH"
    assert chromedriver, "chromedriver is not on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ["headless", "disable-gpu", "disable-quic", "disable-component-update"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(chromedriver), options=options) as driver:
        yield driver


class ReportPage:
    """A report in a mobile viewport. Asserts no external resource, error or overflow."""

    def __init__(self, browser, path):
        self.execute_script = browser.execute_script
        viewport = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", viewport)
        for log_type in ["browser", "performance"]:
            browser.get_log(log_type)
        browser.get(path.as_uri())
        events = [json.loads(x["message"])["message"] for x in browser.get_log("performance")]
        requests = [x["params"] for x in events if x["method"] == "Network.requestWillBeSent"]
        assert [x["request"]["url"] for x in requests] == [path.as_uri()]
        assert browser.get_log("browser") == []
        assert self.get_texts("script, img, iframe, link, a") == []
        assert not re.search(r"\b(nan|inf)\b", path.read_text())
        assert self.execute_script(
            "const r = document.documentElement; return r.scrollWidth <= r.clientWidth"
        )

    def map_elements(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map(x => {expression})"
        return self.execute_script(script, selector)

    def get_texts(self, selector):
        return self.map_elements(selector, "x.textContent")

    def get_text(self, selector):
        return " ".join(self.get_texts(selector))

    def get_section_ids(self):
        return self.map_elements("section", "x.id")

    def get_definitions(self, section):
        return dict(
            self.map_elements(f"#{section} dt", "[x.textContent, x.nextSibling.textContent]")
        )

    def get_rows(self, section):
        return self.map_elements(
            f"#{section} tbody tr", "[...x.cells].map(cell => cell.textContent)"
        )

    def get_feature_effects(self):
        """Returns each plotted feature's contributions, keyed by bar label."""
        bars = "[...x.querySelector('svg').querySelectorAll('title')].map(t => t.textContent)"
        plots = self.map_elements(
            "#evidence figure", f"[x.querySelector('bdi').textContent, {bars}]"
        )
        return {
            name: {
                tooltip.rpartition(": ")[0]: float(tooltip.rpartition(": ")[2])
                for tooltip in tooltips
            }
            for name, tooltips in plots
        }

    def get_cost_legend(self):
        return self.get_texts("[aria-label='Cost curve'] + .legend li")


@pytest.fixture
def open_report(cli, browser):
    def generate_and_open(*arguments):
        cli("report", *arguments, "-o", "page.html")
        return ReportPage(browser, cli.directory / "page.html")

    return generate_and_open


@pytest.fixture
def write_table(cli):
    def write_csv(header, rows):
        text = io.StringIO()
        csv.writer(text).writerows([header, *rows])
        return cli.write_file("t.csv", text.getvalue())

    return write_csv
