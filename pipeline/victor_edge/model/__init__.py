"""The model file: its format, its tiers and the engines that run them. The shipped GGUFs lie here too."""


class ModelUnavailable(Exception):
    """The model cannot be loaded or cannot answer. The message says why and what to do."""
