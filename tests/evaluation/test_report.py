import csv
import json
import shutil
from dataclasses import replace

import pytest

from speakerid.audio import Clip
from speakerid.evaluation.corpora import Entry
from speakerid.evaluation.notes import on_unnamed
from speakerid.evaluation.outcomes import Outcome
from speakerid.evaluation.report import write_report
from speakerid.evaluation.result import conclude

NAMES = [
    *("Zoë", "李雷", "007", "NA", "=1+1", "$x^2$", "{{ 7 }}", "<b>", "no name"),
    "\"><script>document.title='run'</script>",
]


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1100,900"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def each(browser, selector, expression):
    script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
    return browser.execute_script(script, selector)


@pytest.fixture(scope="module")
def report(invented, tmp_path_factory):
    result = replace(invented(NAMES, 20), notes=[NAMES[-1]], settings={"command": NAMES[-1]})
    return result, write_report(result, tmp_path_factory.mktemp("report"))


def test_the_page_stands_alone_and_leads_with_the_verdict(browser, report):
    result, page = report
    browser.get(page.as_uri())
    lead = each(browser, "body", "e.innerText")[0][:200]
    assert f"own name in {result.figures['members_named'].value:.1%} of 200 clips" in lead
    assert each(browser, "img", "e.naturalWidth > 0 && e.id") == ["scores", "det"]
    assert set(each(browser, "[src], [href]", "(e.src || e.href).slice(0, 10)")) == {"data:image"}
    assert browser.get_log("browser") == []


def test_names_stay_text_on_the_page(browser, report):
    result, page = report
    browser.get(page.as_uri())
    assert each(browser, "#matrix thead bdi", "e.textContent") == sorted(NAMES)
    assert each(browser, "script, b", "e.tagName") == []
    diagonal = each(browser, "#matrix tbody tr", "+e.cells[e.rowIndex].textContent")
    assert diagonal[:-1] == [result.summary.confusion()[name, name] for name in sorted(NAMES)]


def test_names_stay_text_in_the_csv_and_the_json(report):
    result, page = report
    with page.with_suffix(".csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(result.outcomes)
    assert {row["speaker"] for row in rows if row["role"] == "member"} == {
        "'=1+1" if name == "=1+1" else name for name in NAMES
    }
    totals = json.loads(page.with_suffix(".json").read_text(encoding="utf-8"))
    assert [row["speaker"] for row in totals["by_speaker"]] == sorted(NAMES)


def test_a_thousand_speakers_fit_a_few_screens(browser, invented, tmp_path):
    page = write_report(invented([f"speaker {n:04}" for n in range(1000)], 8), tmp_path)
    browser.get(page.as_uri())
    assert each(browser, "html", "e.scrollWidth <= e.clientWidth && e.scrollHeight < 5000") == [
        True
    ]
    assert each(browser, "#map", "e.naturalWidth > 0") == [True]
    assert len(each(browser, "#matrix tbody tr", "0")) == 21
    assert page.stat().st_size < 2_000_000


def test_audio_is_in_the_page_only_when_asked_for(browser, voices, tmp_path):
    missed = Outcome(Entry(Clip(str(voices / "ada.wav"), 1, 3), "ada", ""), "ada", "unknown")
    result = conclude("model", [missed], enrolled=1, degraded={}, remarks=[], began=0)
    assert "data:audio" not in write_report(result, tmp_path).read_text(encoding="utf-8")
    browser.get(write_report(result, tmp_path, audio=True).as_uri())
    duration = """const [done, audio] = [arguments[0], document.querySelector('audio')];
        const tell = () => done(audio.duration);
        audio.readyState ? tell() : audio.onloadedmetadata = tell"""
    assert browser.execute_async_script(duration) == pytest.approx(2)


def test_a_few_dozen_speakers_get_one_matrix_with_all_their_names(browser, invented, tmp_path):
    browser.get(write_report(invented([f"speaker {n}" for n in range(21)], 8), tmp_path).as_uri())
    assert each(browser, "#map", "0") == []
    assert len(each(browser, "#matrix thead bdi", "0")) == 21


def test_many_unnamed_members_are_told_what_would_help(invented):
    outcomes = invented(["ada", "ben"], 50).outcomes
    assert not list(on_unnamed([replace(o, status="identified") for o in outcomes], "mfcc"))
    unnamed = [replace(o, status="unknown", speech_seconds=5) for o in outcomes]
    (note,) = on_unnamed(unnamed, "mfcc")
    assert "100 of 100" in note and "--features neural" in note and "calibrate" in note
    assert "longer" not in note and "neural" not in next(on_unnamed(unnamed, "neural"))
