"""Puts `labels.jsonl` beside the moments that it names, whose text is not ours to distribute.

victor-edge collect TRANSCRIPTS --out moments.jsonl
python data/field/join.py moments.jsonl labelled.jsonl
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from victor_edge.files.lines import read_objects, write_objects


def labelled(moments: Path) -> Iterator[dict[str, Any]]:
    labels = {line["id"]: line["outputs"] for _, line in read_objects(Path(__file__).with_name("labels.jsonl"))}
    for _, line in read_objects(moments):
        for decision, output in labels.pop(line["id"], {}).items():
            # As in the field data, the id starts with the run and the source is the group, so both split alike.
            notes = {"id": f"{line['group']}@{line['id']}", "source": line["source"]}
            yield {"decision_type": decision, "input": line["input"], "output": output} | notes
    if labels:
        print(f"{moments} lacks {len(labels)} of the labelled moments", file=sys.stderr)  # noqa: T201


if __name__ == "__main__":
    write_objects(Path(sys.argv[2]), labelled(Path(sys.argv[1])))
