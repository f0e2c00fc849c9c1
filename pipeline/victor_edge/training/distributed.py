"""This process's place among those of `accelerate launch`. Imports torch only where there are several."""

import os


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def wait_for_other_processes() -> None:
    if processes() > 1:
        import torch
        from accelerate import PartialState

        PartialState(cpu=not torch.cuda.is_available()).wait_for_everyone()
