"""The ``train`` command, and the options and summary that ``enroll`` shares with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from speakerid.cli.common import POSITIVE, counted, encoder_option, model_option, say
from speakerid.cli.progress import stages
from speakerid.features.frontend import FRONT_ENDS
from speakerid.parallel import fork_map
from speakerid.recognition.model import Model, Settings
from speakerid.recognition.recognizer import Recognizer
from speakerid.svm import SOLVERS
from speakerid.svm.codes import CODINGS
from speakerid.tuning import TUNERS

Command = Callable[..., None]


def remembered_option(name: str, kind: "click.ParamType[Any]", text: str) -> Callable[..., Command]:
    """An option for one of a model's settings. It is None unless the user gives it."""
    default = getattr(Settings, name)
    return click.option(f"--{name}", type=kind, help=f"{text} [default: the model's, or {default}]")


def training_options(command: Command) -> Command:
    """Add --tuner, --svm, --coding and --seed."""
    for name, kind, text in (
        ("seed", click.IntRange(0, 2**32 - 1), "Seed of whatever is random in training."),
        ("coding", click.Choice(CODINGS), "Multiclass scheme; all but ovo need lssvm."),
        ("svm", click.Choice(SOLVERS), "The SVM."),
        ("tuner", click.Choice(TUNERS), "The search for C and gamma."),
    ):
        command = remembered_option(name, kind, text)(command)
    return command


def describe_model(model: Model, path: Path) -> str:
    """One line on a model's size and front end."""
    size = counted(len(model.speakers), "speaker")
    return f"{path} holds {size} ({model.settings.features} front end)."


@click.command()
@training_options
@click.option(
    "--c-range", "C_range", type=POSITIVE, nargs=2, metavar="LOW HIGH", help="Bounds of C."
)
@click.option("--gamma-range", type=POSITIVE, nargs=2, metavar="LOW HIGH", help="Bounds of gamma.")
@click.option("--step", type=POSITIVE, metavar="LOG2", help="The finest step of the search.")
@click.option(
    "--features",
    type=click.Choice(list(FRONT_ENDS)),
    help="Change the front end, by reading every recording's file again.",
)
@model_option
@encoder_option
def train(model: Path, encoder: str | None, features: str | None, **choices: Any) -> None:
    """Tune C and gamma, and fit every SVM again. Only --features needs the audio."""
    # With --features, the encoder is the new front end's, and not the old one's in another place.
    moved, chosen = (None, encoder) if features else (encoder, None)
    with (
        stages("Tuning") as progress,
        Recognizer.editing(model, create=False, encoder=moved) as team,
    ):
        team.train(
            features=features, encoder=chosen, workers=fork_map, progress=progress, **choices
        )
    say(describe_model(team.model, model))
    if tuning := team.model.tuning:
        method = f"{team.model.settings.tuner} search, {team.model.settings.svm} SVM"
        say(f"C = {tuning.C:.3g}, gamma = {tuning.gamma:.3g} ({method}).")
        say(f"Cross-validated accuracy on the most alike speakers' windows: {tuning.accuracy:.1%}.")
