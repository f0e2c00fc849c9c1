"""The model file: its format, its tiers and the engines that run them. The shipped GGUFs lie here too."""

from typing import Literal

EngineName = Literal["onnxruntime", "llama.cpp"]


class ModelUnavailable(Exception):
    """The model cannot be loaded or cannot answer. The message says why and what to do."""
