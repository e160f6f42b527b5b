"""Who is in a model. Each change gives a new model, with its machines brought up to date."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from speakerid.errors import InputError
from speakerid.features.extraction import Recording
from speakerid.names import clean_name
from speakerid.recognition.model import MAX_SPEAKERS, Model
from speakerid.recognition.speaker import Speaker
from speakerid.recognition.training import Progress, quiet, update


def check_names(wanted: Iterable[str], existing: Iterable[str]) -> list[str]:
    """The names as stored. One that differs from another only by case is taken for a slip."""
    known = {name.casefold(): name for name in existing}
    names = [clean_name(name) for name in wanted]
    for name in names:
        if (other := known.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"{name!r} differs from the speaker {other!r} only by letter case: "
                f"use {other!r} for the same person, or a different name."
            )
    if len(known) > MAX_SPEAKERS:
        raise InputError(f"A model holds at most {MAX_SPEAKERS:,} speakers: split the team.")
    return names


def label_of(model: Model, name: str) -> int:
    """The place of an enrolled speaker."""
    name = clean_name(name)
    if name not in model.names:
        similar = [other for other in model.names if other.casefold() == name.casefold()]
        cure = f"use {similar[0]!r}" if similar else "'speakerid speakers' lists them"
        raise InputError(f"There is no speaker {name!r}: {cure}.")
    return model.names.index(name)


def with_speakers(model: Model, changed: Iterable[Speaker], progress: Progress = quiet) -> Model:
    """The model with these speakers, each of whom is new or replaces the one of that name."""
    new = {speaker.name: speaker for speaker in changed}
    others = [speaker for speaker in model.speakers if speaker.name not in new]
    return _rebuilt(model, [*others, *new.values()], {s.name: s.name for s in others}, progress)


def removed(model: Model, name: str) -> Model:
    """The model without this speaker's recordings and machines."""
    gone = label_of(model, name)
    speakers = [speaker for label, speaker in enumerate(model.speakers) if label != gone]
    return _rebuilt(model, speakers, {s.name: s.name for s in speakers})


def without_recording(model: Model, name: str, number: int) -> Model:
    """The model without one of a speaker's recordings, counted from 1."""
    speaker = model.speakers[label_of(model, name)]
    count = len(speaker.recordings)
    if number not in range(1, count + 1):
        raise InputError(
            f"{speaker.name!r} has no recording {number}: choose one from 1 to {count}, as "
            "'speakerid speakers NAME' lists them."
        )
    if count == 1:
        raise InputError(
            f"That is the only recording of {speaker.name!r}: enrol another one first, or remove "
            "the speaker."
        )
    kept = [one for at, one in enumerate(speaker.recordings, 1) if at != number]
    return with_speakers(model, [Speaker.of(speaker.name, kept)])


def renamed(model: Model, old: str, new: str, moved: Mapping[str, str]) -> Model:
    """The model with a speaker under a name that nobody else has, and these files' new paths."""
    old = model.names[label_of(model, old)]
    kept = {name: name for name in model.names if name != old}
    (new,) = check_names([new], kept)
    if new in kept:
        raise InputError(f"There is already a speaker {new!r}: choose another name.")
    kept[old] = new

    def followed(one: Recording) -> Recording:
        if one.clip is None or one.clip.path not in moved:
            return one
        return replace(one, clip=replace(one.clip, path=moved[one.clip.path]))

    speakers = [
        replace(one, name=kept[one.name], recordings=tuple(map(followed, one.recordings)))
        for one in model.speakers
    ]
    return _rebuilt(model, speakers, kept)


def _rebuilt(
    model: Model, speakers: Iterable[Speaker], kept: Mapping[str, str], progress: Progress = quiet
) -> Model:
    ordered = tuple(sorted(speakers, key=lambda speaker: speaker.name))
    return update(model, replace(model, speakers=ordered), kept, progress)
