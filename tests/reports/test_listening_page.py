"""The listening page in Chromium, with the slips that listeners make."""

import json
import re
from pathlib import Path

import pytest

from lit_bwe.reports.listening.build import write_test

FAST = """addEventListener("play", (event) => event.target.playbackRate = 8, true);"""


@pytest.fixture(scope="module")
def address(tmp_path_factory, speech):
    path = tmp_path_factory.mktemp("page") / "test.html"
    clips = {"model": speech[16000:24000], "original": speech[16000:24000]}
    write_test(path, {"one": clips, "two": clips}, [("model", "original")], 16000)
    return path.as_uri()


@pytest.fixture
def ann(page, address):
    """A listener who has heard the first of two pairs."""
    page.context.add_init_script(FAST)
    page.goto(address)
    start(page, "Ann")
    return page


def start(page, name):
    page.fill("#listener", name)
    page.keyboard.press("Enter")
    page.wait_for_selector("#scale input:enabled")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def finish(page):
    press(page, "1 Enter")
    page.wait_for_selector("#scale input:enabled")
    press(page, "2 Enter")


def stored(page):
    sittings = map(json.loads, page.evaluate("Object.values(localStorage)"))
    return {sitting["listener"]: [trial["rating"] for trial in sitting["trials"]] for sitting in sittings}


def downloaded(page, action):
    with page.expect_download() as download:
        action()
    return [answer["rating"] for answer in json.loads(Path(download.value.path()).read_text())["answers"]]


def test_whoever_opens_the_page_next_is_asked_who_they_are(ann):
    press(ann, "1")
    ann.reload()
    press(ann, "3 Enter")
    assert ann.is_hidden("#pair") and ann.inner_text("#sittings") == "Continue as Ann (1 of 2 rated)"
    start(ann, "<b>Bo")
    press(ann, "2")
    assert ann.inner_text("#name") == "<b>Bo"
    ann.click("#switch")
    ann.click("text=Continue as Ann")
    assert ann.inner_text("#name") == "Ann" and ann.input_value("input:checked") == "1"
    assert stored(ann) == {"Ann": [1, None], "<b>Bo": [2, None]}


@pytest.mark.parametrize("second_click", ["dblclick", "tap"])
def test_a_double_click_never_lands_on_the_scale(ann, second_click):
    finish(ann)
    press(ann, "Tab Enter")
    scale = ann.locator("label:has([value='3'])").bounding_box()
    press(ann, "Enter")
    # Wherever the layout puts the button, it now lies where +3 will appear.
    ann.locator("#review").evaluate("(b, at) => b.style = `position: fixed; left: ${at.x}px; top: ${at.y}px`", scale)
    at = scale["x"] + 20, scale["y"] + 20
    if second_click == "dblclick":
        ann.mouse.dblclick(*at)
    else:  # each tap is a first click
        session = ann.context.new_cdp_session(ann)
        for kind in ("mousePressed", "mouseReleased") * 2:
            event = {"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1, "timestamp": 2e9}
            session.send("Input.dispatchMouseEvent", event)
    assert ann.is_visible("#pair") and stored(ann) == {"Ann": [1, 2]}
    ann.mouse.click(at[0] + 100, at[1])
    assert stored(ann) == {"Ann": [1, 3]}


def test_a_minus_sign_holds_only_for_the_digit_right_after_it(ann):
    for keys, rating in {"- 2": -2, "1": 1, "- Shift 3": -3, "- x 2": 2, "- ArrowDown 3": 3, "- Tab 1": 1}.items():
        press(ann, keys)
        assert stored(ann)["Ann"][0] == rating, keys
    press(ann, "-")
    ann.click("#play-B")
    press(ann, "2 -")
    ann.click("#next")
    ann.wait_for_selector("#scale input:enabled")
    press(ann, "2")
    assert stored(ann) == {"Ann": [2, 2]}


def test_a_digit_after_an_old_or_early_minus_sign_is_asked_for_again(ann):
    ann.evaluate("""() => { const type = (key, time) => document.body.dispatchEvent(
            Object.defineProperty(new KeyboardEvent("keydown", {key, bubbles: true}), "timeStamp", {value: time}));
        window.type = type; type("-", 0); type("2", 5000); }""")
    assert stored(ann) == {"Ann": [None, None]} and ann.inner_text("#hint") == "Type the rating again"
    ann.evaluate("""["1", "Enter", "-"].forEach((key) => type(key, performance.now()))""")
    ann.wait_for_selector("#scale input:enabled")
    press(ann, "2")
    assert stored(ann) == {"Ann": [1, None]}


def test_the_next_listener_leaves_earlier_answers_to_be_saved_again(ann):
    finish(ann)
    with ann.expect_download() as download:
        ann.click("#save")
    download.value.cancel()
    ann.click("#restart")
    start(ann, "Bo")
    ann.reload()
    ann.click("text=Continue as Ann")
    assert downloaded(ann, lambda: ann.click("#save")) == [1, 2]


@pytest.mark.parametrize("key", ["Enter", "Space"])
def test_a_focused_button_is_pressed(ann, key):
    press(ann, "1")
    ann.evaluate("""addEventListener("click", (event) => (window.pressed ??= []).push(event.target.id))""")
    for button in ("play-A", "play-B", "next", "back", "switch"):
        ann.press(f"#{button}", key)
    assert ann.evaluate("pressed") == ["play-A", "play-B", "next", "back", "switch"]


def test_keys_on_the_scale_and_held_keys_rate_nothing(ann):
    ann.press("input[value='3']", "Space")
    assert stored(ann) == {"Ann": [None, None]}
    for _ in range(3):
        ann.keyboard.down("ArrowUp")
    assert stored(ann) == {"Ann": [0, None]}


def test_two_tabs_never_write_over_each_other(ann, address):
    other = ann.context.new_page()
    other.goto(address)
    start(other, "Bo")
    press(other, "3")
    press(ann, "1")
    other.click("#switch")
    other.press("text=Continue as Ann (1 of 2", "Enter")
    press(other, "2")
    ann.wait_for_selector("#welcome")
    press(ann, "0")
    assert stored(other) == {"Ann": [2, None], "Bo": [3, None]}


def test_without_storage_the_answers_can_still_be_saved(page, address):
    page.add_init_script(FAST + "Storage.prototype.setItem = () => { throw new Error('full') };")
    page.goto(address)
    start(page, "Ann")
    finish(page)
    page.press("#restart", "Enter")
    page.click("text=Continue as Ann")
    assert "cannot keep" in page.inner_text("#problem")
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))"), "closing asks first"
    assert downloaded(page, lambda: page.press("#save", "Enter")) == [1, 2]


def test_a_sitting_kept_by_release_0_1_goes_on(page, address):
    page.goto(address)
    test = re.search(r'"id": "(\w+)"', page.content())[1]
    trials = [{"pair": 1, "swapped": True, "rating": -2}, {"pair": 0, "swapped": False, "rating": None}]
    sitting = {"id": "abcd", "listener": "Ann", "position": 1, "exported": False, "trials": trials}
    page.evaluate("([key, text]) => localStorage[key] = text", [f"lit-bwe-listening-{test}", json.dumps(sitting)])
    page.reload()
    page.click("text=Continue as Ann")
    assert page.inner_text("#count") == "Pair 2 of 2"
    assert downloaded(page, lambda: page.press("#pair .save", "Enter")) == [-2]
