"""The examples in docs/serve.md run against a service. test_docs.py skips their kinds of block."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "serve.md"
EXAMPLE = re.compile(r"^```(bash|py|js)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNERS = {
    "bash": ["bash", "-ec"],
    "py": [sys.executable, "-c"],
    "js": ["node", "--experimental-websocket", "--input-type=module", "--eval"],
}


def test_the_examples_run_and_print_what_they_say(empty, voices, tmp_path):
    if not (shutil.which("curl") and shutil.which("node")):
        pytest.skip("needs curl and Node.js")
    shutil.copytree(voices, tmp_path, dirs_exist_ok=True)
    (tmp_path / "meeting.srt").write_text("1\n00:00:00,500 --> 00:00:02,000\nHello.\n")
    examples = EXAMPLE.findall(MANUAL.read_text("utf-8"))
    assert {language for language, _ in examples} == set(RUNNERS)
    for language, code in examples:
        code = code.replace("127.0.0.1:8000", empty.url.removeprefix("http://"))
        done = subprocess.run(
            [*RUNNERS[language], code], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        assert '"error"' not in done.stdout
        assert done.stdout.splitlines() == re.findall(r"prints: (.*)", code) or language == "bash"
    assert "[Ada]: Hello." in (tmp_path / "named.srt").read_text()
