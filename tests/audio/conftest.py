import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from ctypes.util import find_library
from dataclasses import dataclass
from pathlib import Path

import pytest

SINK = "module-null-sink sink_name=room rate=48000 channels=2 norewinds=1"


@pytest.fixture
def spawn(tmp_path):
    """spawn(*command) starts a process with pipes in ``tmp_path``; the test's end kills it."""
    with ExitStack() as stack:

        def run(*command, env=None, **streams):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
            environment = os.environ | (env or {})
            process = subprocess.Popen(
                list(map(str, command)), cwd=tmp_path, env=environment, **pipes
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield run


@pytest.fixture
def start(spawn):
    """start(*arguments) is the program, still running; ``before`` is Python to run ahead of it."""

    def run(*arguments, before="", **options):
        # A shell's background jobs, as on CI, would otherwise inherit a deafness to Ctrl-C.
        code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        code += f"{before}\nfrom speakerid.cli import main; main()"
        return spawn(sys.executable, "-c", code, *arguments, **options)

    return run


@dataclass
class Room:
    """What is played here reaches the default microphone of a process with this ``env``."""

    env: dict
    server: subprocess.Popen
    spawn: object

    def play(self, path):
        return self.spawn("paplay", path, env=self.env)


@pytest.fixture
def room(spawn):
    """A private PulseAudio server with one 48 kHz stereo device."""
    if not (shutil.which("pulseaudio") and shutil.which("paplay") and find_library("portaudio")):
        pytest.skip("needs libportaudio2, pulseaudio, pulseaudio-utils and libasound2-plugins")
    # A socket's path has to be short, which tmp_path's is not.
    with tempfile.TemporaryDirectory() as home:
        socket = Path(home, "socket")
        Path(home, ".asoundrc").write_text("pcm.!default { type pulse }\n")
        env = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), home)
        env["PULSE_SERVER"] = f"unix:{socket}"
        modules = ["-L", SINK, "-L", f"module-native-protocol-unix socket={socket}"]
        server = spawn(
            "pulseaudio", "-n", "--exit-idle-time=-1", "--disable-shm", *modules, env=env
        )
        while not socket.exists():
            assert server.poll() is None, server.stderr.read()
            time.sleep(0.02)
        yield Room(env, server, spawn)
        server.kill()
        server.wait()
