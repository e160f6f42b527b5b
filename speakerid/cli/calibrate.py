"""The ``calibrate`` command."""

from pathlib import Path

import click

from speakerid.cli import common
from speakerid.cli.evaluate_output import show_warnings
from speakerid.cli.progress import counting, progress
from speakerid.evaluation import wording
from speakerid.evaluation.calibration import ThresholdFit, calibrate_team
from speakerid.evaluation.corpora import read_corpus
from speakerid.evaluation.embedding import embed_clips
from speakerid.evaluation.outcomes import UNREADABLE
from speakerid.evaluation.result import figures_record
from speakerid.parallel import fork_map
from speakerid.recognition.recognizer import Recognizer

_SHOWN = ("members_named", "strangers_named")


@click.command()
@click.argument("corpus", type=common.PATH, required=False)
@click.option(
    "--strangers",
    type=common.Number(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    metavar="SHARE",
    help="The share of strangers' clips that may get a name.",
)
@click.option("--reset", is_flag=True, help="Go back to the threshold of a new model.")
@common.pattern_option
@common.json_option
@common.encoder_option
@common.model_option
@click.pass_context
def calibrate(
    ctx: click.Context,
    /,
    corpus: Path | None,
    strangers: float,
    reset: bool,
    pattern: str | None,
    as_json: bool,
    encoder: str | None,
    model: Path,
) -> None:
    """Fit the "unknown" threshold to a labelled CORPUS from your own rooms and microphones.

    It needs clips of people who are not enrolled. New clips of members show what it costs them.
    """
    if (corpus is not None) == reset:
        raise click.UsageError("Give a CORPUS, or --reset")
    if corpus is None:
        _reset(model, encoder, as_json)
        return
    # The audio is read before the model is locked, so that others can go on enrolling.
    team = Recognizer.load(model, encoder=encoder)
    entries = read_corpus(corpus, pattern=pattern, known=team.speakers)
    with progress("Reading") as update:
        clips = [entry.clip for entry in entries]
        embeddings = list(embed_clips(team.front_end, clips, counting(fork_map, update)))
    with Recognizer.editing(model, create=False, encoder=encoder) as team:
        result = calibrate_team(team, entries, embeddings, strangers)
    show_warnings(result.skipped, result.notes)
    if as_json:
        common.say_json(_record(result) | {"strangers": strangers, "shift": team.model.offset})
    else:
        _show(result, strangers, model)
    if any(skip.cause == UNREADABLE for skip in result.skipped):
        ctx.exit(common.ERROR_EXIT)


def _reset(model: Path, encoder: str | None, as_json: bool) -> None:
    with Recognizer.editing(model, create=False, encoder=encoder) as team:
        team.reset_calibration()
    if as_json:
        common.say_json({"shift": 0.0})
    else:
        common.say(f"{model} has the threshold of a new model again.")


def _record(result: ThresholdFit) -> dict[str, object]:
    return {
        "member_clips": len(result.after.members),
        "stranger_clips": len(result.after.strangers),
        "before": figures_record(result.before.figures()),
        "after": figures_record(result.after.figures()),
        "notes": list(result.notes),
    }


def _show(result: ThresholdFit, rate: float, model: Path) -> None:
    before, after = result.before.figures(), result.after.figures()
    clips = common.counted(len(result.after.strangers), "clip")
    common.say(
        f"Calibrated {model} on {clips} of strangers, so that about {100 * rate:g}% of new ones "
        "like them get a name."
    )
    if (old := before["members_named"]) and (new := after["members_named"]):
        points = 100 * (new.value - old.value)
        change = f"{abs(points):.1f} points {'more' if points > 0 else 'less'} often than before"
        common.say(f"Members get their own name {change if points else 'as often as before'}.")
    rows = {"before": before, "now": after}
    shown = {when: {name: figures[name] for name in _SHOWN} for when, figures in rows.items()}
    common.say()
    common.say_table(*wording.conditions_table("", shown))
    common.say()
    common.say("Later enrolments keep this; 'speakerid calibrate --reset' undoes it.")
