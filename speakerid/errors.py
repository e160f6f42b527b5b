"""The errors that a user can cause. Each message is one sentence: the cause, then the cure."""

import importlib
from types import ModuleType


class SpeakerIdError(Exception):
    """Anything that the command line reports as one sentence and exit code 2."""


class InputError(SpeakerIdError, ValueError):
    """A name, option, table or corpus that cannot be used."""


class WrongVoiceError(InputError):
    """Audio to enrol that does not sound like the speaker, or that sounds like another one."""


class NoSpeechError(InputError):
    """Audio that holds too little speech to enrol."""


class AudioError(SpeakerIdError):
    """A file or device that yields no audio."""


class ModelError(SpeakerIdError):
    """A model or encoder that cannot be read or written."""


class MissingExtraError(SpeakerIdError, ImportError):
    """An optional part of the product is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only the given extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra: in the speakerid checkout, run "
            f'pip install ".[{extra}]" (with pipx: pipx install --force ".[{extra}]").'
        ) from error
