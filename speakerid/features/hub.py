"""Files of the Hugging Face hub, kept in its cache.

``hf_hub_download`` cannot tell a slow link from a dead one: it reports progress every 10 MB,
retries for minutes, and lets variables override its timeouts. So its client fetches the bytes here,
watched by our own clock, and they are stored where it would look for them.
"""

import logging
import os
import queue
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from speakerid.files import replacing

SCHEME = "hf://"
PATIENCE = 6.0
"""Seconds without a byte after which the hub counts as out of reach."""

_REPORT_SECONDS = 2.0


class DownloadError(Exception):
    """Why a file did not arrive, as a clause for the caller's message."""


@dataclass(frozen=True)
class HubFile:
    """A file in a model repository."""

    repository: str
    name: str

    @classmethod
    def parse(cls, place: str) -> Self:
        """The file that ``hf://OWNER/REPO/FILE`` names."""
        parts = place.removeprefix(SCHEME).split("/")
        if len(parts) < 3 or any(part in ("", ".", "..") or {*part} & {*"\\:"} for part in parts):
            raise DownloadError(f"a hub place is written {SCHEME}OWNER/REPO/FILE")
        return cls("/".join(parts[:2]), "/".join(parts[2:]))

    def cached(self) -> list[Path]:
        """The cache's copies of any revision, the newest first."""
        try:
            copies = [one / self.name for one in (self._folder() / "snapshots").iterdir()]
            return sorted(filter(Path.is_file, copies), key=os.path.getmtime, reverse=True)
        except OSError:
            return []

    def download(self, revision: str, limit: int) -> tuple[bytes, str]:
        """The file's bytes, if there are at most ``limit``, and the commit that they are from."""
        if _constants().HF_HUB_OFFLINE:
            raise DownloadError("HF_HUB_OFFLINE is set")
        cache = self._folder().parent
        if not os.access(next(filter(os.path.exists, [cache, *cache.parents])), os.W_OK):
            raise DownloadError(f"the cache {cache}, which HF_HOME moves, is read-only")
        transfer = _Transfer(self, revision, limit)
        return transfer.wait(), transfer.commit

    def keep(self, content: bytes, commit: str) -> None:
        """Put a downloaded file into the cache."""
        from filelock import FileLock

        folder = self._folder()
        path = folder / "snapshots" / commit / self.name
        try:
            with FileLock(folder.parent / ".locks" / folder.name / "speakerid.lock"):
                with replacing(path) as file:
                    file.write(content)
                path.chmod(0o644)  # It is public, and a cache may serve several users.
        except OSError as error:
            raise DownloadError(f"{folder} cannot be written: {error.strerror}") from error

    def _folder(self) -> Path:
        name = f"models--{self.repository.replace('/', '--')}"
        return Path(_constants().HF_HUB_CACHE).expanduser().absolute() / name


def assets_folder() -> Path:
    """Our part of the cache that the hub's client sets aside for files derived from models."""
    return Path(_constants().HF_ASSETS_CACHE).expanduser() / "speakerid" / "encoders" / "compiled"


def _constants() -> ModuleType:
    """The client's settings. The rest of it takes longer to import than a clip to identify."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants

    return constants


class _Transfer:
    """One download, on a thread that can be abandoned: no timeout covers a name's look-up."""

    def __init__(self, file: HubFile, revision: str, limit: int) -> None:
        self._file, self._limit, self._size = file, limit, 0
        self.commit = revision
        self._chunks: queue.Queue[bytes | Exception | None] = queue.Queue()
        threading.Thread(target=self._receive, daemon=True).start()

    def wait(self) -> bytes:
        """The whole file, with a line of progress now and then."""
        content, due = bytearray(), 0.0
        while True:
            try:
                chunk = self._chunks.get(timeout=PATIENCE)
            except queue.Empty:
                raise DownloadError(f"the hub sent nothing for {PATIENCE:.0f} s") from None
            if chunk is None:
                return bytes(content)
            if isinstance(chunk, DownloadError):
                raise chunk
            if isinstance(chunk, Exception):
                raise DownloadError(f"the connection failed, {type(chunk).__name__}") from chunk
            content += chunk
            if time.monotonic() >= due:
                due = time.monotonic() + _REPORT_SECONDS
                whole = f" of {self._size / 1e6:.0f}" if self._size else ""
                logging.getLogger("speakerid").warning(
                    "Downloading the encoder... %.0f%s MB", len(content) / 1e6, whole
                )

    def _receive(self) -> None:
        try:
            self._request()
            self._chunks.put(None)
        except Exception as error:  # The errors of the client and its HTTP library share no base.
            self._chunks.put(error)

    def _request(self) -> None:
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        url = hf_hub_url(self._file.repository, self._file.name, revision=self.commit)
        with get_session().stream(
            "GET", url, headers=build_hf_headers(), follow_redirects=True, timeout=2 * PATIENCE
        ) as response:
            if response.status_code != 200:
                raise DownloadError(f"the hub answered {response.status_code}")
            for answer in (*response.history, response):
                if re.fullmatch("[0-9a-f]{40}", commit := answer.headers.get("X-Repo-Commit", "")):
                    self.commit = commit
            self._size = int(response.headers.get("Content-Length", 0))
            received = 0
            for chunk in response.iter_bytes():
                received += len(chunk)
                if max(received, self._size) > self._limit:
                    raise DownloadError(f"it is over the limit of {self._limit >> 20} MiB")
                self._chunks.put(chunk)
