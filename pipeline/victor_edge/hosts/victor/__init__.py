"""The plug-in for Victor 0.17. Only `service`, `wiring` and `checks` need Victor to be installed."""

import logging
from typing import Any

logger = logging.getLogger("victor_edge")


def bootstrap(container: Any, settings: Any, context: Any = None) -> None:
    """Victor calls this at every start, even for `--help`, and twice for a chat. So it loads no model."""
    from victor_edge.hosts.victor import wiring

    for wire, target in ((wiring.register_service, container), (wiring.enforce_budget, settings)):
        try:
            wire(target)
        except Exception as error:
            # Victor would swallow it, and skip the other half.
            logger.warning("victor-edge: %s; run `victor-edge doctor`", error)
