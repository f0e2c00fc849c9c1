"""What a recipe says to both trainers."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from victor_edge.decisions.names import as_list
from victor_edge.files.config import Config


class TrainingRecipe(Config):
    epochs: float = Field(default=1, ge=0)
    learning_rate: float = Field(default=5e-4, gt=0)
    batch_size: int = Field(default=32, ge=1)
    """Moments in a step, on each process."""
    checkpoint_steps: int = Field(default=100, ge=1)
    """How often the model is saved and validated."""
    report_to: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    """Where else the curves go, as in transformers: `tensorboard`, `wandb`, `mlflow`..."""
