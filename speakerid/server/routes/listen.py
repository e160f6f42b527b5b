"""A live stream on a WebSocket: samples in, decisions out."""

import asyncio
import json
import wave
from functools import partial
from io import BytesIO

import numpy as np
from fastapi import APIRouter, WebSocket

from speakerid.audio.pipe import ENCODED_FILE
from speakerid.errors import AudioError
from speakerid.recognition.live import LiveStream
from speakerid.recognition.records import verdict_record
from speakerid.recognition.results import Decision
from speakerid.recognition.turns import Conversation
from speakerid.server.errors import ServiceError
from speakerid.server.keeper import ModelKeeper
from speakerid.server.service import service_of
from speakerid.units import RATE

router = APIRouter()


@router.websocket("/v1/listen")
async def listen(
    socket: WebSocket, rate: int = RATE, turns: bool = False, utterances: bool = True
) -> None:
    """Binary messages are 16-bit mono samples, and a text message ends the utterance."""
    service = service_of(socket)
    patience = service.limits.stall_seconds
    with service.streams.take() as pool:
        run = partial(asyncio.get_running_loop().run_in_executor, pool)
        session = await run(_Session, service.keeper, rate, turns, utterances)
        await socket.accept()
        while True:
            try:
                async with asyncio.timeout(patience):
                    message = await socket.receive()
            except TimeoutError:
                raise ServiceError(
                    "stalled",
                    f"Nothing came for {patience:g} s: connect again, and send an empty binary "
                    "message now and then to stay.",
                ) from None
            if message["type"] == "websocket.disconnect":
                return
            if (data := message.get("bytes")) is None:
                await socket.send_text(await run(session.end))
                continue
            # A second at a time, so that one long message does not hold up the other streams.
            for first in range(0, len(data), 2 * rate):
                for line in await run(session.push, data[first : first + 2 * rate]):
                    await socket.send_text(line)


class _Session:
    """A ``LiveStream`` that takes bytes and gives JSON, on any one thread at a time."""

    def __init__(self, keeper: ModelKeeper, rate: int, turns: bool, utterances: bool) -> None:
        self._keeper, self._rate = keeper, rate
        self._stream = LiveStream(keeper, rate, utterances=utterances)
        self._conversation = Conversation(1) if turns else None
        self._odd_byte: bytes | None = None

    def push(self, data: bytes) -> list[str]:
        self._keeper.current()
        data = self._samples_of(data) if self._odd_byte is None else self._odd_byte + data
        samples = np.frombuffer(data, "<i2", len(data) // 2)
        self._odd_byte = data[samples.nbytes :]
        return [json.dumps(self._record(decision)) for decision in self._stream.push(samples)]

    def end(self) -> str:
        self._keeper.current()
        self._odd_byte = None
        return json.dumps(verdict_record(self._stream.end(), final=True))

    def _record(self, decision: Decision) -> dict[str, object]:
        record = verdict_record(decision, time=round(decision.time, 1))
        if self._conversation is None:
            return record
        self._conversation.add(decision)
        last = next(iter(self._conversation.turns), None)
        turn = last and {"start": last.start, "end": last.end, "speaker": last.speaker}
        return record | {"turn": turn}

    def _samples_of(self, opening: bytes) -> bytes:
        """An utterance's first bytes, less a fitting WAV header. A file would pass as silence."""
        if opening.startswith(b"RIFF"):
            rest = BytesIO(opening)
            try:
                with wave.open(rest) as header:
                    if header.getparams()[:3] == (1, 2, self._rate):
                        return rest.read()
            except (wave.Error, EOFError, RuntimeError):
                pass
        elif not ENCODED_FILE.match(opening):
            return opening
        raise AudioError(
            f"This is a file, not raw 16-bit mono samples at {self._rate} Hz: send those, or POST "
            "the file to /v1/identify."
        )
