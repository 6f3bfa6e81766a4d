"""The report, in a real browser."""

import os
import shutil

import numpy as np
import pytest
from logs import RATE, evaluate, score, waves, write_log

from gvf_nexting import Forecaster

HOSTILE = '</script><img src=x onerror="window.hacked=1"><b>$data'


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser and not os.environ.get("CI"):
        pytest.skip("install Chromium to test the report")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(offline=True)
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda request: request.url.startswith("http") and problems.append(request)
        )
        yield page
        assert problems == []


def test_the_report_shows_the_run(capsys, page, tmp_path):
    rows = waves(3000)
    rows[2000, 0] += 5
    log = write_log(tmp_path / "log.csv", rows, names=[HOSTILE, "noise", "still"])
    summary = evaluate(capsys, log, "--max-horizon", 4, "--report", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())

    assert page.inner_text("#verdict").startswith("1 of the 2 signals that move")
    first = page.locator("#outlook tr").nth(1).locator("td").all_inner_texts()
    assert first[:3] == [
        HOSTILE,
        "2 s or more",
        f"{score(summary, HOSTILE, 0.1)['relative_error']:.2f}",
    ]
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
    assert "direct RLS" in page.text_content("#errors .legend")
    assert page.locator("#learning .scatterlayer .trace").count() == 3

    page.select_option("#horizon", label="0.5 s")
    happened, forecast = page.evaluate("element('forecasts').data.slice(2).map(trace => trace.y)")
    expected = Forecaster(summary["signals"], RATE, [0.5], max_horizon=4).run(rows)[:-25, 0, 0]
    assert happened == rows[:, 0].tolist()
    np.testing.assert_allclose(forecast[25:] - rows[25:, 0], expected - rows[25:, 0], 0.01, 1e-9)

    assert "40.00 s" in page.locator("#alarms tr").nth(1).inner_text()
    page.locator("#alarms button").first.click()
    assert page.evaluate("element('forecasts').layout.xaxis.range") == pytest.approx([37, 43])


def test_the_page_offers_no_way_out_of_the_machine(capsys, page, tmp_path):
    link = '<a href="https://example.invalid">x</a>'
    log = write_log(tmp_path / "log.csv", waves(500), names=[link, "noise", "still"])
    evaluate(capsys, log, "--report", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(b => b.dataset.title)")
    assert {title.split()[0] for title in buttons} == {"Download", "Zoom", "Pan", "Reset"}
    assert page.evaluate("document.querySelectorAll('[*|href^=http], form').length") == 0
    with page.expect_download() as picture:
        page.locator("#errors .modebar-btn").first.dispatch_event("click")
    assert picture.value.suggested_filename.endswith(".png")


def test_a_long_run_is_thinned_except_around_its_surprises(capsys, page, tmp_path):
    rows = waves(180_000)[:, :2]  # an hour
    rows[100_000, 0] += 5
    report = tmp_path / "report.html"
    evaluate(capsys, write_log(tmp_path / "log.csv", rows, ["wave", "noise"]), "--report", report)
    assert report.stat().st_size < 10_000_000
    page.goto(report.as_uri())
    times = np.array(page.evaluate("excerpt(0, 0).times"))
    assert 10_000 < len(times) < 60_000
    assert np.sum(abs(times - 2000) < 2.01) == 201
