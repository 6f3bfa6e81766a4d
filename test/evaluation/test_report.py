"""The report, in a real browser."""

import os
import shutil

import numpy as np
import pytest
from logs import RATE, commanded, evaluate, score, waves, write_log

from gvf_nexting import Forecaster
from gvf_nexting.evaluation.report import excerpts
from gvf_nexting.nexting.forecaster import INTERVAL_90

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


def open_report(capsys, page, log, *flags):
    report = log.with_name("report.html")
    summary = evaluate(capsys, log, *flags, "--report", report)
    page.goto(report.as_uri())
    return summary


def plots(page):
    page.evaluate("drawn")
    return page.locator("#timeline .plot")


def curve(page, name="what happened"):
    """(points, 2) as Plotly was given them, with NaN where the line is lifted."""
    script = "(plot, name) => plot.data.filter(t => t.name === name).flatMap(t => [t.x, t.y])"
    return np.array(plots(page).first.evaluate(script, name), float).T


def axis(page, name):
    return plots(page).first.evaluate(f"plot => plot.layout.{name}axis.range")


def assert_true_to(page, times, values):
    """Every reading in view lies in the drawn shape, and that reaches no further than they do."""
    (start, end), (x, y) = axis(page, "x"), curve(page).T
    pixel = (end - start) / 300
    assert set(y[~np.isnan(y)]) <= set(values)
    corners = np.unique(x[~np.isnan(x)])
    for time in corners[:: len(corners) // 100 + 1]:
        assert np.isin(y[x == time], values[abs(times - time) < max(pixel, 1.0)]).all()
    for left in np.linspace(start, end, 50, endpoint=False):
        logged = values[(times >= left) & (times < left + 6 * pixel)]
        shown = y[abs(x - left - 3 * pixel) <= 4 * pixel + np.diff(corners).max()]
        assert shown.min() <= logged.min(initial=np.inf)
        assert shown.max() >= logged.max(initial=-np.inf)


def test_the_report_shows_the_run(capsys, page, tmp_path):
    rows = waves(3000)
    log = write_log(tmp_path / "log.csv", rows, names=[HOSTILE, "noise", "still"])
    summary = open_report(capsys, page, log, "--max-horizon", 4)

    opening = page.inner_text("#opening")
    assert f"1 of the 2 signals that move can be predicted: {HOSTILE} for 2 s or more" in opening
    assert "no commands" in opening and "No alarm" in opening
    wave, noise = (page.locator("#outlook tr").nth(row) for row in (1, 2))
    name, reach, _, _, at_100ms, *_ = wave.locator("td").all_inner_texts()
    explained = 1 - score(summary, HOSTILE, 0.1)["mse"] / rows[600:, 0].var()
    assert (name, reach, at_100ms) == (HOSTILE, "2 s or more", str(int(100 * explained)))
    assert (wave.locator(".good").count(), noise.locator(".good").count()) == (8, 0)
    assert noise.locator("td").nth(1).inner_text() == "no"
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
    assert page.locator("#errors .scatterlayer .trace").count() == 5
    assert page.locator("#learning .scatterlayer .trace").count() == 3

    page.evaluate("zoom(10.01, 20.01)")
    page.select_option("#horizon", label="0.5 s")
    shown = slice(500, 1002)
    assert curve(page)[:-1].T.tolist() == [
        (np.arange(3000) / RATE)[shown].tolist(),
        rows[shown, 0].tolist(),
    ]
    made = Forecaster(summary["signals"], RATE, [0.5], max_horizon=4).outlook(rows)
    forecasts, errors = (np.roll(table[:, 0, 0], 25)[shown] for table in made[:2])
    drawn = curve(page, "forecast")[:-1, 1]
    np.testing.assert_allclose(drawn - rows[shown, 0], forecasts - rows[shown, 0], 0.005)
    np.testing.assert_allclose(
        curve(page, "90% interval")[:502, 1] - drawn, INTERVAL_90 * errors, 0.005
    )


def test_an_alarm_is_told_and_marked_with_all_its_signals(capsys, page, tmp_path):
    rows = np.hstack([waves(4000, seed)[:, 1:2] for seed in range(3)])
    rows[3000, :2] += 90, 50
    summary = open_report(capsys, page, write_log(tmp_path / "log.csv", rows, ["a", HOSTILE, "c"]))
    (event,) = summary["events"]
    assert set(event["signals"]) >= {"a", HOSTILE}
    for place in "#opening", "#alarms":
        assert all(text in page.inner_text(place) for text in ("At 60.00 s", "jumped", HOSTILE))
    page.click("#alarms >> text=At 60.00 s")
    assert plots(page).count() == len(event["signals"])
    assert axis(page, "x") == pytest.approx([57, event["end"] + 3])
    assert curve(page, "alarms")[1:3, 0] == pytest.approx([60, event["end"]])
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


@pytest.mark.parametrize("page_bytes", [10**7, 10**5], ids=["whole", "binned"])
def test_a_plot_is_true_at_every_zoom(capsys, page, tmp_path, monkeypatch, page_bytes):
    monkeypatch.setattr(excerpts, "PAGE_BYTES", page_bytes)
    rows, times = waves(20_000)[:, 1::-1], np.arange(20_000) / RATE
    rows[:, 0] = 0.1 * rows[:, 0] + 32 * (np.arange(20_000) % 8 == 3) + 1e6
    open_report(capsys, page, write_log(tmp_path / "log.csv", rows, ["flicker", "wave"]))
    page.select_option("#signal", label="flicker")
    for view in (0, 400), (100, 200), (130, 133):
        page.evaluate("view => zoom(...view)", view)
        assert_true_to(page, times, rows[:, 0])
    assert bool(page.inner_text("#binned")) == (page_bytes < 10**7)


def test_a_binned_run_keeps_every_reading_around_an_alarm(capsys, page, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "PAGE_BYTES", 20_000)
    rows = waves(6000)
    rows[4000, 1] += 90
    open_report(capsys, page, write_log(tmp_path / "log.csv", rows))
    page.select_option("#signal", label="noise")
    page.evaluate("zoom(78.01, 82.01)")
    assert curve(page)[:-1, 1].tolist() == rows[3900:4102, 1].tolist()


def test_no_line_crosses_a_gap_or_a_dropout(capsys, page, tmp_path):
    rows, times = waves(1500), np.arange(1500) / RATE + 20 * (np.arange(1500) >= 1000)
    rows[300:500, 0] = rows[501:600, 0] = np.nan
    open_report(capsys, page, write_log(tmp_path / "log.csv", rows, times=times))
    page.select_option("#signal", label="wave")
    for name in "what happened", "forecast", "90% interval":
        assert np.nanmax(abs(np.diff(curve(page, name)[:, 0]))) < 0.2
    dots = plots(page).evaluate("({data}) => data[4].x.filter((_, i) => data[4].marker.size[i])")
    assert set(dots) == {10.0}


def test_zooming_refits_the_y_axis_and_outlasts_other_choices(capsys, page, tmp_path):
    rows = waves(1500)
    rows[:, 0] *= np.geomspace(100, 1, 1500)
    open_report(capsys, page, write_log(tmp_path / "log.csv", rows))
    assert axis(page, "y")[1] > 80
    plots(page).scroll_into_view_if_needed()
    box = plots(page).bounding_box()
    page.mouse.move(box["x"] + 0.85 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.95 * box["width"], box["y"] + 100, steps=3)
    page.mouse.up()
    page.wait_for_function("view.range[0] > 0")
    start, end = axis(page, "x")
    assert 24 < start < end < 30 and axis(page, "y")[1] < 8

    page.keyboard.press("ArrowLeft")
    moved = [start - (end - start) / 4, end - (end - start) / 4]
    assert axis(page, "x") == pytest.approx(moved)
    page.select_option("#horizon", label="1 s")
    page.fill("#choice input", "NOI")
    assert page.locator("#signal option, #outlook td.name").all_inner_texts() == ["noise"] * 2
    assert page.inner_text("#timeline h3").startswith("noise")
    assert axis(page, "x") == pytest.approx(moved)
    page.click("text=Whole run")
    assert axis(page, "x") == pytest.approx([0, 29.98])


def test_the_page_fits_a_phone_and_says_what_the_commands_explain(capsys, page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    name = "/husky_velocity_controller/odom.twist.twist.linear.x"
    log = write_log(tmp_path / "log.csv", commanded(2000), [name, "noise", "command"])
    found = open_report(capsys, page, log, "--signals", name, "noise", "--inputs", "command")
    told, untold = (found["what_if"][key][-1] for key in ("relative_error", "untold_error"))
    assert f"removes {1 - told / untold:.0%} of the error at 1 s" in page.inner_text("#opening")
    assert f"It helps most with {name} (" in page.inner_text("#opening")
    plots(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#outlook td.name").first.bounding_box()["height"] < 80


def test_the_page_offers_no_way_out_of_the_machine(capsys, page, tmp_path):
    link = '<a href="https://example.invalid">x</a>'
    open_report(capsys, page, write_log(tmp_path / "log.csv", waves(500), [link, "noise", "still"]))
    plots(page)
    buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(b => b.dataset.title)")
    assert {title.split()[0] for title in buttons} == {"Download"}
    assert page.evaluate("document.querySelectorAll('[*|href^=http], form').length") == 0
    with page.expect_download() as picture:
        page.locator("#errors .modebar-btn").first.dispatch_event("click")
    assert picture.value.suggested_filename.endswith(".png")


def test_a_fleet_s_page_ranks_its_recordings_and_links_to_theirs(
    capsys, page, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    jolted, noisy = waves(3000), '<img src=x onerror="window.hacked=1">#?.csv'
    jolted[2500, 1] += 90
    write_log(tmp_path / "jolt.csv", jolted)
    write_log(tmp_path / noisy, waves(500)[:, 1:], ["noise", "still"])
    report = tmp_path / "our #1 fleet.html"
    evaluate(capsys, noisy, "jolt.csv", HOSTILE, "--each", "--workers", 1, "--report", report)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(report.as_uri())

    links = page.locator("#ranking td a")
    assert links.all_inner_texts() == ["jolt.csv", noisy]
    assert "jump at 50.0 s in noise" in page.inner_text("#ranking")
    assert HOSTILE in page.inner_text("#problems")
    assert page.evaluate("[window.hacked, document.documentElement.scrollWidth]") == [None, 390]
    page.click("#ranking >> text=Error")
    links.first.click()
    page.wait_for_url("**/*_files/*")
    assert page.inner_text("#source").startswith(noisy)
    assert len(curve(page)) > 500
