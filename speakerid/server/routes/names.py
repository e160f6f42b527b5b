"""The speaker that a request names."""

from typing import Annotated

from fastapi import Depends, Path, Request

from speakerid.errors import InputError
from speakerid.names import clean_name
from speakerid.recognition.recognizer import Recognizer
from speakerid.recognition.roster import label_of
from speakerid.server.errors import ServiceError

_HELP = "Percent-encoded. Clients drop '.' and '..' from a path: leave it empty, and add ?name=."


async def _name(request: Request, name: Annotated[str, Path(description=_HELP)]) -> str:
    name = name or request.query_params.get("name", "")
    if "\N{REPLACEMENT CHARACTER}" in name:
        raise InputError("The name is not UTF-8: percent-encode it as such.")
    return clean_name(name)


Name = Annotated[str, Depends(_name)]


def find_speaker(team: Recognizer, name: str) -> int:
    """The label of an enrolled speaker."""
    try:
        return label_of(team.model, name)
    except InputError as error:
        raise ServiceError("not_found", str(error)) from error
