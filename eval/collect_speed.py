"""Speed and peak memory of `victor-edge collect` on Claude Code logs, made from numbered copies of sample sessions.

    python eval/collect_speed.py [SESSION.jsonl ...] --mb 100 --mb 1000

Every copy has its own session id and texts, so none is dropped as a duplicate.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import click

FIXTURE = Path(__file__).parent.parent / "tests/logs/fixtures/claude-code.jsonl"
NUMBER = "<copy>"
NUMBERED_KEYS = ("sessionId", "text", "content", "command", "file_path")


def numbered(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: numbered(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [numbered(item) for item in value]
    return f"{value} {NUMBER}" if isinstance(value, str) and key in NUMBERED_KEYS else value


def copies(samples: list[Path]) -> Iterator[bytes]:
    records = [numbered(json.loads(line)) for sample in samples for line in sample.read_bytes().splitlines()]
    template = "".join(json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n" for record in records)
    return (template.replace(NUMBER, str(number)).encode() for number in count())


def measure(samples: list[Path], megabytes: int, folder: Path) -> str:
    log, out = folder / "log.jsonl", folder / "moments.jsonl"
    with log.open("wb") as file:
        for copy in copies(samples):
            if file.write(copy) and file.tell() >= megabytes * 1e6:
                break
    command = [sys.executable, "-m", "victor_edge", "collect", str(log), "--out", str(out)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, read = time.perf_counter() - start, log.stat().st_size / 1e6
    if status:
        raise click.ClickException("collect failed")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    rates = f"{read / seconds:.1f} | {read / (usage.ru_utime + usage.ru_stime):.1f}"
    return f"| {read:.0f} | {rates} | {peak:.0f} | {out.stat().st_size / 1e6:.0f} |"


@click.command(help=__doc__)
@click.argument("samples", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--mb", "sizes", multiple=True, type=int, default=[100, 1000], show_default=True)
def main(samples: tuple[Path, ...], sizes: tuple[int, ...]) -> None:
    print("| MB read | MB a second | MB a CPU second | Peak memory, MB | MB written |\n|---|---|---|---|---|")
    for megabytes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(list(samples or [FIXTURE]), megabytes, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
