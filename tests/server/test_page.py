"""Each screen's job in Chromium, whose microphone plays real speech."""

import os
import shutil
from contextlib import ExitStack
from urllib.parse import urljoin

import numpy as np
import pytest

from speakerid import Recognizer
from speakerid.audio import read
from speakerid.server.access import Access

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

MARKUP = "<img src=x onerror=alert(1)>"
FLAGS = (
    "--headless --disable-gpu --disable-dev-shm-usage --window-size=1100,900 --no-first-run "
    "--disable-quic --disable-background-networking --disable-component-update --disable-sync "
    "--no-proxy-server --mute-audio --use-fake-device-for-media-stream"
)


class Page(webdriver.Chrome):
    """A browser that hears a WAV file, or that denies its microphone without one."""

    def __init__(self, hearing, downloads, until):
        options = webdriver.ChromeOptions()
        options.arguments.extend(FLAGS.split())
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        options.add_argument("--use-fake-ui-for-media-stream" + ("" if hearing else "=deny"))
        if hearing:
            options.add_argument(f"--use-file-for-fake-audio-capture={hearing}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.until = until

    def each(self, selector, expression="e.innerText"):
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.execute_script(f"return {found}.map(e => {expression})", selector)

    def find(self, selector):
        return self.until(lambda: self.each(selector, "e"))[0]

    def shows(self, selector, text):
        try:
            self.until(lambda: any(text in shown for shown in self.each(selector)))
        except AssertionError:
            pytest.fail(f"No {text!r} in {self.each('body')}; the log: {self.get_log('browser')}")

    def press(self, label, within="body"):
        """Reach the button with this label by Tab alone, and press Enter."""
        self.shows(f"{within} button", label)
        script = "e = document.activeElement; return e.matches(arguments[0]) && e.innerText"
        for _ in range(60):
            if self.execute_script(script, f"{within} button") == label:
                return self.type(Keys.ENTER)
            self.type(Keys.TAB)
        pytest.fail(f"Tab never reaches {label}")

    def type(self, *keys):
        webdriver.ActionChains(self, duration=0).send_keys(*keys).perform()

    def choose(self, field, *paths):
        self.find_element("id", field).send_keys("\n".join(map(str, paths)))

    def drop(self, selector, *paths):
        middle = "(r => ({x: r.x + r.width / 2, y: r.y + r.height / 2}))(e.getBoundingClientRect())"
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            event = {"type": kind, "data": data, **self.each(selector, middle)[0]}
            self.execute_cdp_cmd("Input.dispatchDragEvent", event)

    def fits_a_phone(self):
        size = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        return self.each("html", "e.scrollWidth <= e.clientWidth") == [True]


@pytest.fixture
def visit(tmp_path, until):
    """visit(url, hearing=None) opens a browser. A script's error or a blocked load fails a test."""
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and chromedriver")
    with ExitStack() as stack:
        pages = []

        def open_page(url, hearing=None):
            pages.append(stack.enter_context(Page(hearing, tmp_path, until)))
            # The page is not the first thing that a browser loads while it is still starting.
            pages[-1].get(urljoin(url, "/health"))
            pages[-1].get(url)
            return pages[-1]

        yield open_page
        for page in pages:
            entries = page.get_log("browser")
            assert [one for one in entries if one["source"] != "network"] == []


@pytest.fixture(scope="module")
def people(data):
    """Two real people's names, each with their enrolment files and some later clips."""
    root = data / "librispeech"
    return {
        name: [sorted((root / part / name).iterdir()) for part in ("enroll", "same-chapter")]
        for name in ("1272", "1462")
    }


@pytest.fixture
def joined(write_wav, tmp_path):
    return lambda clips: write_wav(tmp_path / "room.wav", np.concatenate([read(c) for c in clips]))


def test_enrolling_by_talking_survives_a_lost_connection(empty, start, visit, people, joined):
    enrolment, later = people["1272"]
    page = visit(empty.url, hearing=joined(enrolment))
    page.shows("#welcome", "Nobody is enrolled yet")
    page.press("Record")
    page.shows("#enrol-notice", "name first")
    page.type("Zoë", Keys.ENTER)
    page.shows("#passage", "kayak")
    page.until(lambda: page.each("#recorder-progress", "e.value")[0] > 0.4)
    assert max(page.each("#recorder-level i", "e.offsetHeight")) > 10
    empty.stop()
    page.shows("#enrol-notice", "the recording goes on")
    page.press("Stop and enrol")
    page.shows("#submissions", "connection to speakerid is lost")
    page.press("Save the audio")
    saved = empty.model.parents[1] / "Zoë.wav"
    page.until(saved.exists)
    assert len(read(saved)) > 4 * 16000

    start(empty.model, port=empty.address[1])
    page.press("Try again")
    page.shows("#people-list", "Zoë")
    team = Recognizer.load(empty.model)
    assert team.identify(joined(later)).speaker == "Zoë"
    assert team.identify(people["1462"][1][0]).speaker is None


def test_a_conversation_is_not_enrolled_as_one_person(empty, visit, people, joined):
    (first, _), (second, _) = people.values()
    page = visit(empty.url)
    page.find("#enrol-name").send_keys("both")
    page.choose("enrol-files", joined([first[0], second[0], first[1], second[1], first[3]]))
    page.shows("#submissions", "drop it on the Recording screen")
    assert empty.names() == []


def test_a_take_in_the_wrong_voice_waits_for_a_decision(service, visit, voices):
    page = visit(service.url, hearing=voices / "ada.wav")
    page.find("#enrol-name").send_keys("ben", Keys.ENTER)
    page.until(lambda: sum(page.each("#recorder-progress", "e.value")) > 0.2)
    page.press("Stop and enrol")
    page.shows("#submissions", "Not enrolled from the microphone")
    assert "Save the audio" in page.each("#submissions button")
    assert len(Recognizer.load(service.model).recordings("ben")) == 1
    page.press("Enrol anyway")
    page.shows("#people-list", "2 recordings")


def test_people_are_managed_from_files_behind_a_token(start, model, visit, voices, tmp_path):
    service = start(model, Access("secret"))
    page = visit(service.url)
    page.find("dialog input").send_keys("secret", Keys.ENTER)
    page.shows("#people-list", "ben")
    page.execute_script("sessionStorage.clear()")
    page.get(f"{service.url}/?#token=secret")
    page.shows("#people-list", "ben")
    assert "secret" not in page.current_url

    page.find("#enrol-name").send_keys("carl", Keys.ENTER)
    page.shows("#enrol-notice", "microphone is blocked")
    (tmp_path / "notes.txt").write_text("no audio")
    page.choose("enrol-files", tmp_path / "notes.txt", voices / "test/ben/1.wav")
    page.shows("#submissions", "Cannot read notes.txt")
    page.shows("#submissions", "sounds like 'ben'")
    assert "force" not in page.find("#submissions").text
    page.press("Use another name")
    page.type("ben", Keys.ENTER)
    page.shows("#people-list", "2 recordings")
    page.find("#enrol-name").clear()
    page.drop("#enrol-drop", voices / "test/ada/1.wav", voices / "test/ben/1.wav")
    page.find("dialog input").send_keys("ada", Keys.ENTER)
    page.shows("#submissions", "already enrolled as 'ben'")
    assert len(Recognizer.load(model).recordings("ada")) == 2
    service.delete("/v1/speakers/ada?recording=2", headers={"authorization": "Bearer secret"})
    page.refresh()
    page.shows("#people-list", "1 recording")

    colours = page.each("#people-list .avatar", "getComputedStyle(e).color")
    assert len(set(colours)) == 2
    page.find("#people-list > li:nth-child(2) summary").send_keys(Keys.ENTER)
    page.shows("#people-list", "Recording 2")
    page.press("Remove", "#people-list")
    page.press("Remove", "dialog")
    page.until(lambda: "2 recordings" not in page.find("#people-list").text)
    page.press("Rename")
    page.type(MARKUP, Keys.ENTER)
    page.shows("#people-list .name", MARKUP)
    assert page.each("#people-list .avatar", "getComputedStyle(e).color") == colours[::-1]
    assert len(Recognizer.load(model).recordings(MARKUP)) == 1
    assert page.fits_a_phone()
    page.press("Remove person")
    page.press("Remove", "dialog")
    page.until(lambda: page.each("#people-list .name") == ["ada"])
    assert Recognizer.load(model).speakers == ["ada"]


def test_listening_names_people_and_reconnects(empty, start, visit, people, joined):
    with Recognizer.editing(empty.model, features="mfcc") as team:
        team.enroll_all({MARKUP: people["1272"][0], "李雷": people["1462"][0]})
    page = visit(f"{empty.url}/#listen", hearing=joined(later[0] for _, later in people.values()))
    page.press("Start listening")
    for name in (MARKUP, "李雷"):
        for part in ("#now", "#recent", "#totals"):
            page.shows(part, name)
    assert page.fits_a_phone()
    empty.stop()
    page.shows("#listen-notice", "connection to speakerid is lost")
    start(empty.model, port=empty.address[1])
    page.until(lambda: not page.each("#listen-notice"))
    page.find("#listen-microphone").send_keys(Keys.DOWN)
    page.shows("#now", MARKUP)
    page.press("Stop")
    page.shows("#now-detail", "The microphone is off")


def test_a_recording_is_heard_named_and_handed_out(empty, visit, people, joined, tmp_path):
    (_, first), (_, second) = people.values()
    page = visit(f"{empty.url}/#recording")
    (transcript := tmp_path / "talk.srt").write_text("1\n00:00:08,000 --> 00:00:10,000\nHello.\n")
    page.choose("recording-file", transcript)
    page.shows("#recording-notice", "Cannot read talk.srt")
    talk = joined([*first[:2], *second[:3], first[2]])
    talk.write_bytes(talk.read_bytes()[:-9000])
    page.drop("#recording-drop", talk)
    page.shows("#recording-notice", "room.wav is cut short")
    page.shows("#result-summary", "2 voices")
    assert page.each("#lane-names li") == ["Speaker 1", "Speaker 2"]

    turn = page.find(".lane + .lane button")
    begins = turn.get_property("start")
    assert begins == pytest.approx(6, abs=1)
    turn.click()
    player = page.find_element("id", "player")
    page.until(lambda: begins < player.get_property("currentTime") < begins + 3)
    page.type(Keys.HOME, Keys.ENTER)
    page.until(lambda: player.get_property("currentTime") < 4)

    page.find("#voices li + li input").send_keys("<b>Eve", Keys.ENTER)
    page.until(lambda: page.each("#lane-names li") == ["Speaker 1", "<b>Eve"])
    team = Recognizer.load(empty.model)
    assert [team.identify(clips[3]).speaker for clips in (first, second)] == [None, "<b>Eve"]

    page.get(f"{empty.url}/#people")
    page.find("summary").click()
    page.press("Rename")
    page.type("Eva", Keys.ENTER)
    page.shows("#people-list", "Eva")
    page.back()
    page.press("RTTM")
    page.press("CSV")
    page.choose("transcript-file", transcript)
    page.press("Download with names")
    for name in ("room.rttm", "room.csv", "talk-named.srt"):
        page.until((tmp_path / name).exists)
        assert "Eva" in (tmp_path / name).read_text("utf-8")
    assert page.fits_a_phone()
    loaded = page.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert all(url.startswith(empty.url) for url in loaded)
