"""An evaluation in words and table cells, the same in the terminal and on the page."""

from collections.abc import Mapping

from speakerid.evaluation.metrics.intervals import Figure
from speakerid.evaluation.result import Evaluation
from speakerid.evaluation.summary import Figures, LengthBand

TITLES = {
    "closed_set_accuracy": "Closed-set accuracy",
    "top_3_accuracy": "Top-3 accuracy",
    "members_named": "Members named rightly",
    "members_misnamed": "Members misnamed",
    "strangers_named": "Strangers named",
    "targets_accepted": "Targets accepted",
    "nontargets_accepted": "Non-targets accepted",
    "eer": "EER",
    "min_dcf": "minDCF",
    "identification_error_rate": "Timeline error rate",
    "timeline_missed": "Timeline: speech missed",
    "timeline_confused": "Timeline: wrong answer",
    "timeline_false_alarm": "Timeline: false speech",
    "diarization_error_rate": "Diarization error rate (DER)",
    "diarization_missed": "DER: speech missed",
    "diarization_confused": "DER: wrong voice",
    "diarization_false_alarm": "DER: false speech",
    "full_diarization_error_rate": "DER with overlaps and boundaries",
}
_SENTENCES = {
    "members_named": "Enrolled speakers got their own name in {members_named} of {member_clips} "
    "clips, and someone else's in {members_misnamed}.",
    "strangers_named": "Strangers got a name in {strangers_named} of {stranger_clips} clips.",
    "closed_set_accuracy": "Made to choose among the {enrolled_speakers} enrolled, the model was "
    "right for {closed_set_accuracy} of enrolled speakers' clips.",
    "targets_accepted": "The same speaker was accepted in {targets_accepted} of {target_trials} "
    "trials.",
    "nontargets_accepted": "A different speaker was accepted in {nontargets_accepted} of "
    "{nontarget_trials} trials.",
    "diarization_error_rate": "In telling who speaks when, the errors came to "
    "{diarization_error_rate} of the speech, outside overlaps and boundaries.",
}
_MAIN = {*_SENTENCES, "eer"} - {"diarization_error_rate"}

TextTable = tuple[list[str], list[list[str]]]
"""A header and its rows."""


def percent(value: float | None) -> str:
    """A share that shows as 0% or 100% only if it is."""
    if value is None:
        return "-"
    shown = min(max(value, 0.001), 0.999) if 1e-9 < value < 1 - 1e-9 else value
    return f"{shown:.1%}"


def verdict(result: Evaluation) -> list[str]:
    """The result in a few plain sentences."""
    shown = {name: percent(figure.value) for name, figure in result.figures.items() if figure}
    counts = {name: f"{count:,}" for name, count in result.counts.items()}
    sentences = [
        form.format_map(shown | counts) for key, form in _SENTENCES.items() if key in shown
    ]
    if result.trials and not sentences:
        return [f"Scored {counts['scored_trials']} of {counts['trials']} trials."]
    return sentences or ["No clip could be counted, so there are no figures."]


def scope(result: Evaluation) -> str:
    """What was scored, and how fast."""
    counts, audio = result.counts, result.audio_seconds
    length = f"{audio / 3600:.1f} h" if audio >= 3600 else f"{audio / 60:.1f} min"
    facts = [f"Files: {counts['files']:,} ({length} scored)"]
    if result.summary:
        facts += [f"members: {counts['members']:,}", f"strangers: {counts['strangers']:,}"]
    if counts.get("too_little_speech"):
        facts.append(f"clips with too little speech: {counts['too_little_speech']:,}")
    facts.append(f"time: {result.seconds:.1f} s ({audio / result.seconds:,.0f} times real time).")
    return "; ".join(facts)


def figures_table(figures: Figures) -> TextTable:
    rows = [[TITLES[name], *_cells(name, figure)] for name, figure in figures.items() if figure]
    return ["Figure", "Value", "95% interval"], rows


def conditions_table(title: str, conditions: Mapping[str, Figures]) -> TextTable:
    """A row for each condition, with the main figures that the first of them has."""
    first = next(iter(conditions.values()))
    names = [name for name, figure in first.items() if figure and name in _MAIN]
    rows = [
        [condition, *(_cells(name, figures[name])[0] for name in names)]
        for condition, figures in conditions.items()
    ]
    return [title, *(TITLES[name] for name in names)], rows


def degraded_table(result: Evaluation) -> TextTable:
    return conditions_table("Test audio", {"as recorded": result.figures, **result.degraded})


def lengths_table(bands: list[LengthBand]) -> TextTable:
    rows = [
        [
            f"{band.start} to {band.end} s" if band.end else f"{band.start} s or more",
            f"{band.clips:,}",
            *_cells("closed_set_accuracy", band.closed_set_accuracy),
        ]
        for band in bands
    ]
    return ["Clip length", "Clips", TITLES["closed_set_accuracy"], "95% interval"], rows


def _cells(name: str, figure: Figure | None) -> list[str]:
    if figure is None:
        return ["-", "-"]
    show = "{:.3f}".format if name == "min_dcf" else percent
    return [show(figure.value), " to ".join(map(show, figure.interval or ())) or "-"]
