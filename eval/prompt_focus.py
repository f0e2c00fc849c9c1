"""Assembles Victor's prompt sections for labelled messages: tokens saved, against needed sections dropped.

python eval/prompt_focus.py [EXAMPLES] [SHARED] [MODEL]
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.examples import read_examples
from victor_edge.runtime.prompt import assemble_prompt
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS


def main(examples: str | None = None, shared: str = "../shared", model: str | None = None) -> None:
    texts: dict[str, str] = defaultdict(str)
    tokens, stock = Counter[str](), set()
    for section in json.loads(Path(shared, "victor/sections.json").read_bytes()).values():
        if label := section["focus"]:
            texts[label] += section["text"]
            tokens[label] += section["tokens"]
            stock |= {label} if section["in_stock_request"] else set()
    read = read_examples([Path(examples or f"{shared}/field/test.jsonl.xz")])
    labelled = [e for e in read if e.decision.name == "PROMPT_FOCUS" and "sections" in e.output]
    needs = [set(example.output["sections"]) for example in labelled]

    def report(name: str, choices: list[set[str]]) -> None:
        dropped = [needed - chosen for needed, chosen in zip(needs, choices, strict=True)]
        sent = fmean(sum(tokens[label] for label in chosen) for chosen in choices)
        share = sum(map(len, dropped)) / sum(map(len, needs))
        print(f"| {name} | {sent:,.0f} | {share:.1%} | {fmean(map(bool, dropped)):.1%} |")

    print(f"{len(labelled)} messages\n| Prompt | Tokens | Needed sections dropped | Messages that lose one |")
    report("Every section", [set(texts)] * len(needs))
    report("Victor's stock sections", [stock] * len(needs))
    for most, required in ((4, ()), (4, ("grounding",)), (6, ()), (2, ()), (1, ())):
        limit = {"prompt_focus": {"max_sections": most}}
        edge = EdgeModelProvider(EdgeSettings(model=model, timeout_ms=LONGEST_TIMEOUT_MS, decisions=limit))
        if edge.load_error:
            sys.exit(edge.load_error)
        asked = (example.context.model_dump() for example in labelled)
        prompts = (assemble_prompt(edge, texts, a["user_message"], a["previous_reply"], required) for a in asked)
        name = f"`max_sections: {most}`" + "".join(f", `{label}` required" for label in required)
        report(name, [set(prompt.sections) for prompt in prompts])
    report("Exactly the labelled sections", needs)


if __name__ == "__main__":
    main(*sys.argv[1:])
