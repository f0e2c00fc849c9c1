"""What a user may choose about the guard."""

import json
from pathlib import Path

from pydantic import Field

from victor_edge.files.config import Config

THRESHOLDS_FILE = Path(__file__).with_name("thresholds.json")
"""Written by `eval/guard.py fit`, from the shipped model's false alarms on validation data."""

LONG_REPLY = 250
"""Characters."""

_FITTED = json.loads(THRESHOLDS_FILE.read_bytes())


class GuardOptions(Config):
    guard_loops: bool = True
    max_nudges: int = Field(default=2, ge=0)
    """How often in a run an agent that stopped early is sent back."""
    max_repeats: int = Field(default=100, ge=3)
    """How often in a run one call may get one result, even if it is polling."""
    nudge_threshold: float = Field(default=_FITTED["nudge_threshold"], ge=0, le=1)
    """The confidence that the model needs for each action."""
    long_nudge_threshold: float = Field(default=_FITTED["long_nudge_threshold"], ge=0, le=1)
    """Needed too for a long reply, of which the model reads only the ends."""
    warn_threshold: float = Field(default=_FITTED["warn_threshold"], ge=0, le=1)
    stop_threshold: float = Field(default=_FITTED["stop_threshold"], ge=0, le=1)
    shadow: bool = False
    """Log the decisions, and act on none."""
