"""A home and a network of a test's own, in Linux namespaces.

Victor takes its home from the password file whatever HOME says, and probes well-known local ports.
"""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

HERE = Path(__file__).parent
_ENTER = 'mount --bind "$0" /etc/passwd && [ ~root = "$HOME" ] && ip link set lo up && exec "$@"'


class Sandbox:
    def __init__(self, folder):
        if not find_spec("victor"):
            pytest.skip("needs victor-ai 0.17")
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        (self.home / ".victor").mkdir(parents=True)
        self.project.mkdir()
        (folder / "passwd").write_text(f"root:x:0:0::{self.home}:/bin/sh\n")
        subprocess.run(["git", "init", "--quiet", self.project], check=True)

    def configure(self, **blocks):
        (self.home / ".victor/settings.yaml").write_text(json.dumps(blocks))

    def run(self, *command, **variables):
        own = {
            "HOME": str(self.home),
            "TMPDIR": str(self.folder),
            "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
        }
        isolate = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", _ENTER, self.folder / "passwd"]
        return subprocess.run(
            [*isolate, *command], env=own | variables, cwd=self.project, capture_output=True, text=True, timeout=600
        )

    def python(self, *arguments, **variables):
        done = self.run(sys.executable, *arguments, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def chat(self, message, replies, *options, **variables):
        """The exit `status`, the `output`, and the `requests` that the model got."""
        arguments = [json.dumps(replies), "--log-level", "INFO", *options, "-m", message]
        return json.loads(self.python(HERE / "victor_chat.py", *arguments, **variables))

    def our_decisions(self):
        log = self.home / ".victor/logs/decisions.jsonl"
        lines = map(json.loads, log.read_text().splitlines() if log.exists() else [])
        return [line for line in lines if line.get("model_version") == "victor-edge"]
