"""Starts Victor's container as its CLI does, asks the service that stays, and prints JSON. Only for the sandbox."""

import asyncio
import json
import sys

from victor.agent.decisions.schemas import DecisionType
from victor.agent.services.protocols.decision_service import LLMDecisionServiceProtocol, get_decision_service
from victor.agent.task_complexity import DEFAULT_BUDGETS
from victor.core.bootstrap import bootstrap_container
from victor.core.feature_flags import FeatureFlag, get_feature_flag_manager


def ask(service, kind, context, **heuristic):
    reply = service.decide_sync(decision_type=DecisionType(kind), context=context, **heuristic)
    result = reply.result.model_dump(mode="json") if hasattr(reply.result, "model_dump") else reply.result
    return {"source": reply.source, "class": type(reply.result).__name__, "result": result}


def main(contexts):
    first = get_decision_service(bootstrap_container())
    service = get_decision_service(bootstrap_container())
    found = {"service": type(service).__name__, "limits": {key.value: n for key, n in DEFAULT_BUDGETS.items()}}
    if contexts:
        found["shared"] = service is first
        found["conforms"] = isinstance(service, LLMDecisionServiceProtocol) and service.is_healthy()
        found["answers"] = {kind: ask(service, kind, context) for kind, context in contexts.items()}
        error = "error_classification", contexts["error_classification"]
        found["again"] = ask(service, *error)
        found["async"] = asyncio.run(service.decide_async(DecisionType(error[0]), error[1])).source
        get_feature_flag_manager().disable(FeatureFlag.USE_EDGE_MODEL)
        found["switched_off"] = ask(service, *error, heuristic_result="theirs")
        found["metrics"] = vars(service.get_metrics())
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
