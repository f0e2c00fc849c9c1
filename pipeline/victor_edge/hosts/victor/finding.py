"""A line of `victor-edge doctor`."""

from typing import Literal, NamedTuple

State = Literal["ok", "off", "broken"]
"""`off` is a choice or a default. `broken` was asked for and does not work."""


class Check(NamedTuple):
    part: str
    state: State
    detail: str
