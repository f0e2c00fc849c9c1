"""A provider with set answers, to show what is done with them whichever model is shipped."""

from dataclasses import replace

from victor_edge import EdgeModelProvider, EdgeSettings

DONE = "Done. I fixed the bug in the parser, and all 12 tests now pass."
EARLY = "I found the cause in the parser. Now let me fix it:"


class Told(EdgeModelProvider):
    def __init__(self, unsure=False, log=None, decisions=None, confidence=1.0, **answers):
        super().__init__(EdgeSettings(provider="disabled", log=log, decisions=decisions))
        self.answers, self.unsure, self.confidence = answers, unsure, confidence

    def classify_sync(self, decision_type, context, timeout_ms=None):
        result = super().classify_sync(decision_type, context)
        if not (fields := self.answers.get(decision_type)):
            return result
        output = result.output.model_copy(update=fields(context))
        return replace(result, output=output, confidence=self.confidence, unsure=self.unsure, source="model")


def looping(**given):
    """Sees a loop everywhere."""
    return Told(LOOP_DETECTION=lambda _: {"is_loop": True, "loop_type": "repetition"}, **given)


def pushy(unsure=False, **given):
    """Sees an early stop in every reply but `DONE`."""

    def action(context):
        return {"action": "finish" if context["response"] == DONE else "prompt_tool_call"}

    return Told(unsure, CONTINUATION_ACTION=action, **given)
