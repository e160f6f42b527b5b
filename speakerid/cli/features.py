"""The ``features`` command."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat, takewhile, tee
from pathlib import Path

import click
import numpy as np
from click.core import ParameterSource

from speakerid.cli import common
from speakerid.cli.common import Part, counted, say, warn
from speakerid.cli.progress import progress
from speakerid.cli.rowfiles import FeatureRows, RowFormat, choose_format, row_writer
from speakerid.errors import AudioError, InputError
from speakerid.features.extraction import (
    Source,
    blocks_of,
    embed,
    embed_recording,
    extract,
    whole_steps,
)
from speakerid.features.frontend import FrontEnd
from speakerid.features.mfcc import FRAMES_PER_STEP, HOP, LEAD_FRAMES, Cepstra
from speakerid.parallel import attempt_all, fork_map
from speakerid.recognition import store
from speakerid.recognition.recognizer import Recognizer
from speakerid.units import RATE, Floats

NOT_ENROLLED = -1


@click.command()
@common.audio_argument
@click.option(
    "-o", "--output", type=common.PATH, required=True, metavar="FILE", help=".npy, .csv or .libsvm."
)
@click.option(
    "--kind",
    type=click.Choice(["frames", "vectors", "windows"]),
    help="MFCC frames; the model's embedding of each file; or those of its enrolment windows. "
    "[default: frames; for LIBSVM rows, vectors if there is a model]",
)
@click.option("--all-frames", is_flag=True, help="Keep the frames that hold no speech too.")
@click.option("--deltas", is_flag=True, help="Add the first and second differences: 39 values.")
@common.part_options
@common.model_option
@common.encoder_option
@click.pass_context
def features(
    ctx: click.Context,
    /,
    files: list[str],
    output: Path,
    kind: str | None,
    all_frames: bool,
    deltas: bool,
    part: Part,
    model: Path,
    encoder: str | None,
) -> None:
    """Write the 13 MFCCs of each frame of speech in AUDIO, or its embeddings, to one file.

    LIBSVM rows are labelled with the speaker, whose name is that of the file or a folder above it.
    """
    form = choose_format(output)
    common.check_output(output, model, *files)
    named = ctx.get_parameter_source("model") != ParameterSource.DEFAULT
    only_frames = all_frames or deltas
    if kind is None:
        for_svm = form.labelled and not only_frames and (named or store.exists(model))
        kind = "vectors" if for_svm else "frames"
    if only_frames and kind != "frames":
        raise click.UsageError("--all-frames and --deltas work only with --kind frames.")
    contents: Iterator[Iterable[FeatureRows]]
    if kind == "frames":
        contents = (_frames(part, file, keep_all=all_frames, deltas=deltas) for file in files)
        owners = _distinct_parts(files)
        names = sorted(set(owners))
    else:
        team = Recognizer.load(model, encoder=encoder)
        embed_file = partial(_embeddings, team.front_end, windows=kind == "windows")
        results = attempt_all(embed_file, list(map(part.of, files)), fork_map)
        contents, names = map(_rows_or_raise, results), team.speakers
        owners = [_enrolled_part(file, names) for file in files]
    numbers = {name: label for label, name in enumerate(names)}
    labels = [numbers.get(owner, NOT_ENROLLED) for owner in owners]
    count, failed = _write(output, form, list(zip(files, labels, strict=True)), contents)
    say(f"Wrote {counted(count, kind.removesuffix('s'))} to {output}.")
    if form.labelled:
        for label in sorted(set(labels)):
            say(f"Label {label}: {'not enrolled' if label == NOT_ENROLLED else names[label]}")
    ctx.exit(common.ERROR_EXIT if failed else 0)


def _write(
    output: Path,
    form: RowFormat,
    files: Sequence[tuple[str, int]],
    contents: Iterator[Iterable[FeatureRows]],
) -> tuple[int, int]:
    """The number of rows written, and of files that could not be read."""
    count = failed = 0
    with progress("Writing") as update, row_writer(output, form) as write:
        for done, (file, label) in enumerate(files):
            update(done, len(files))
            try:
                written = write(file, label, next(contents))
            except AudioError as error:
                warn(f"Error: {error}")
                failed += 1
            else:
                count += written
                if not written:
                    warn(f"{file} holds no speech.")
        if failed == len(files):
            raise click.exceptions.Exit(common.ERROR_EXIT)
        if not count:
            raise InputError(f"There is nothing to write to {output}: give audio with speech.")
    return count, failed


def _frames(part: Part, file: str, *, keep_all: bool, deltas: bool) -> Iterator[FeatureRows]:
    """The MFCCs of the samples as they are, which ``extract`` would rid of any DC offset."""
    blocks = blocks_of(part.of(file))
    keep: Iterator[bool] = repeat(True)
    if not keep_all:
        blocks, copy = tee(whole_steps(blocks))
        flags = (steps.speech.repeat(FRAMES_PER_STEP).tolist() for steps in extract(None, copy))
        keep = islice(chain.from_iterable(flags), LEAD_FRAMES, None)
    batches = _whole_frames(blocks)
    if deltas:
        from speakerid.features.deltas import with_deltas  # Loads SciPy.

        batches = with_deltas(batches)
    first = 0
    for frames in batches:
        (places,) = np.fromiter(keep, bool, len(frames)).nonzero()
        yield FeatureRows(frames[places], (part.start or 0) + (first + places) * HOP / RATE)
        first += len(frames)


def _whole_frames(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """The frames that begin at or after the first sample."""
    early = LEAD_FRAMES
    for frames in map(Cepstra().push, blocks):
        yield frames[early:]
        early = max(early - len(frames), 0)


def _embeddings(front_end: FrontEnd, source: Source, *, windows: bool) -> list[FeatureRows]:
    if windows:
        return [FeatureRows(embed_recording(front_end, source).embeddings.astype(np.float32))]
    vector = embed(front_end, source).vector
    return [FeatureRows(vector[None])] if len(vector) else []


def _rows_or_raise(result: list[FeatureRows] | AudioError) -> Iterator[FeatureRows]:
    if isinstance(result, AudioError):
        raise result
    yield from result


def _parts(file: str) -> tuple[str, ...]:
    return Path(os.path.abspath(file)).parts  # noqa: PTH100 (resolve() would follow links)


def _distinct_parts(files: Sequence[str]) -> list[str]:
    """For each file, the folder or file name at the level where the paths first differ."""
    paths = [_parts(file) for file in files]
    level = sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))
    return [path[min(level, len(path) - 1)] for path in paths]


def _enrolled_part(file: str, names: Sequence[str]) -> str:
    """The nearest folder that is named after an enrolled speaker; else the file's own name."""
    folders = (unicodedata.normalize("NFC", part) for part in reversed(_parts(file)[:-1]))
    stem = unicodedata.normalize("NFC", Path(file).stem)
    return next((folder for folder in folders if folder in names), stem)
