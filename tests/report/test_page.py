import io
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from changekit.errors import OutputError
from changekit.report import write_report
from changekit.svm.selection import Trial


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    """Open a scene's report offline. It must ask for nothing else, and raise no error."""
    path, trouble = tmp_path / "report.html", []
    with browser.new_context(offline=True, has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        own = (path.as_uri(), "data:")
        page.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))

        def open_report(made, **facts):
            write_report(path, made.change, made.pair, replace(made.facts, **facts))
            page.goto(path.as_uri())
            return page

        yield open_report
    assert not trouble


def picture(page):
    shot = page.locator(".frame").first.screenshot()
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)


def after_share(page):
    """How much of the width shows the later date, which is black across the flood."""
    seen = picture(page)
    return pytest.approx((seen[int(0.37 * len(seen))].max(-1) == 0).mean(), abs=0.05)


def rows(page, section):
    return [row.split() for row in page.locator(f"#{section} tbody tr").all_inner_texts()]


def test_the_swipe_follows_mouse_keys_and_touch(show, scene, flood):
    page = show(scene(flood))
    page.get_by_label("Show change").uncheck()
    assert after_share(page) == 0.5
    box = page.locator(".frame").bounding_box()

    def at(share):
        return {"x": box["x"] + share * box["width"], "y": box["y"] + 100}

    page.mouse.move(**at(0.5))
    page.mouse.down()
    page.mouse.move(**at(0.2))
    assert after_share(page) == 0.8
    page.mouse.up()
    page.mouse.move(**at(0.9))
    for _ in range(20):
        page.keyboard.press("ArrowRight")
    assert after_share(page) == 0.6

    touch = page.context.new_cdp_session(page)
    for kind, share in [("touchStart", 0.4), ("touchMove", 0.6), ("touchMove", 0.9)]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [at(share)]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert after_share(page) == 0.1


def test_the_overlay_covers_the_change_and_can_be_hidden(show, scene, flood):
    page = show(scene(flood))

    def orange_share():
        red, _, blue = np.moveaxis(picture(page), -1, 0)
        return (red - blue > 40).mean()

    assert orange_share() == pytest.approx(1 / 3, abs=0.02)
    page.get_by_label("Show change").uncheck()
    assert orange_share() < 0.001


def test_on_paper_the_dates_stand_side_by_side(show, scene, flood):
    page = show(scene(flood))
    page.emulate_media(media="print")
    before, after = (page.locator(f".date.{date}").bounding_box() for date in ("before", "after"))
    assert before["x"] + before["width"] < after["x"]
    assert after["width"] / after["height"] == pytest.approx(100 / 60, rel=0.01)
    assert page.locator(".handle").is_hidden()


def test_the_page_gives_areas_and_the_selection(show, scene, flood):
    flood[50:, :10] = 2
    trials = [
        Trial("texture", "RBF", 3, 1200, 0.04123, 0.012, 87_315.0, True, chosen=True),
        Trial("texture", "Linear", 90, 0, math.inf, 0.0, math.inf, False),
    ]
    made = scene(flood, {0: "unchanged", 1: "flood", 2: "fire"}, bands=(1, 3))
    page = show(made, selection=trials, weights={"texture": 0.25, "level": 0.75})
    assert page.inner_text("h1") == "21 ha mapped as changed"
    assert rows(page, "areas") == [
        ["flood", "20", "2,000", "34.5%"],
        ["fire", "1", "100", "1.7%"],
        ["all", "change", "21", "2,100", "36.2%"],
        ["unchanged", "37", "3,700", "63.8%"],
        ["no", "data", "2", "200"],
    ]
    kept, lost = rows(page, "selection")
    assert kept == ["texture", "RBF", "3", "1,200", "0.0412", "12", "87,315", "kept"]
    assert lost[-3:] == ["did", "not", "converge"]
    assert rows(page, "weights") == [["texture", "0.25"], ["level", "0.75"]]
    assert "Before shows band 1 in grey; after shows bands 1, 2, 3" in page.inner_text("figcaption")


def test_no_change_and_no_crs_are_said_plainly(show, scene):
    page = show(scene(np.zeros((20, 30)), crs=None, transform=None))
    assert page.inner_text("h1") == "No change was found"
    assert rows(page, "areas")[-1] == ["unchanged", "600", "100.0%"]
    assert page.locator("#selection, #weights, .warnings, .scale").count() == 0


def test_a_large_map_gets_a_detail_with_its_own_swipe(show, scene):
    classes = np.zeros((100, 1600), np.uint8)
    classes[50, 1500] = 1
    page = show(scene(classes))
    assert "under 0.1%" in page.inner_text("header")
    assert "columns 832 to 1,599" in page.locator("figcaption").last.inner_text()
    page.get_by_role("slider").last.press("Home")
    assert [slider.input_value() for slider in page.get_by_role("slider").all()] == ["50", "0"]


def test_names_that_look_like_markup_stay_text(show, scene, flood):
    def odd(place):
        return f"""{place} "'><marquee>é &amp; {{{{ 7 * 7 }}}} <script>document.title = 1<!--"""

    made = scene(flood, {0: "unchanged", 1: odd("class")}, stem=odd("file"))
    page = show(
        made,
        method=odd("Method"),
        inputs={odd("role"): odd("input")},
        settings={odd("setting"): odd("value")},
        warnings=[odd("warning")],
        kernel=odd("sum"),
        selection=[Trial(odd("group"), odd("kernel"), 0, 1, 1.0, 0.0, 0.0, True)],
        weights={odd("weight"): 1.0},
        labels={odd("label"): 5},
        estimate=odd("estimate"),
    )
    text = page.inner_text("body")
    places = (
        "class file Method role input setting value warning sum group kernel weight label estimate"
    )
    assert [place for place in places.split() if odd(place) not in text] == []
    assert (page.locator("marquee").count(), page.locator("script").count()) == (0, 1)


def test_an_input_is_never_replaced(scene, flood):
    made = scene(flood)
    for path in (made.change, made.pair.files[0]):
        with pytest.raises(OutputError, match="also an input"):
            write_report(path, made.change, made.pair, made.facts, overwrite=True)
