"""The virtual environments that the scripts make in the checkout, with the standard library."""

import os
import shutil
import subprocess
import sys
import venv
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = Path(os.environ.get("SPEAKERID_VENV", ROOT / ".venv")).absolute()


def prepare(*requirements: str, folder: Path = VENV) -> Path:
    """Install with pip, unless that was done for this pyproject.toml; return the interpreter."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = (ROOT / "pyproject.toml").read_bytes() + " ".join([str(ROOT), *requirements]).encode()
    stamp = folder / f"installed-{zlib.crc32(wanted):08x}"
    if stamp.exists():
        return python
    print(f"Installing into {folder} ...", file=sys.stderr, flush=True)
    if not python.exists():
        venv.create(folder, symlinks=os.name != "nt")
    install = ["-m", "pip", "install", "--quiet"]
    # pip reads dependency groups from 25.1 on.
    for step in (["-m", "ensurepip"], [*install, "pip>=25.1"], [*install, *requirements]):
        if subprocess.call([python, *step], cwd=ROOT, stdout=subprocess.DEVNULL):
            sys.exit("The installation failed: the message above says why.")
    stamp.touch()
    return python


def prepare_development() -> Path:
    """The product, its test tools, and every extra that this machine can install."""
    extras = "cluster,serve,libsvm" if shutil.which("c++") else "cluster,serve"
    return prepare("--editable", f".[{extras}]", "--group", "test")


def call(*command: object) -> int:
    """Run a command from the checkout's root and return its exit code. Ctrl-C is its to answer."""
    with subprocess.Popen([*map(str, command)], cwd=ROOT) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            return process.wait()
