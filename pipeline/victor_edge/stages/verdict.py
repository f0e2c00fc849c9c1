"""Whether a model is better than another for this user: better, worse or cannot tell, and why."""

from collections.abc import Collection, Iterator
from statistics import fmean

from victor_edge.stages.evaluation import Evaluation, Verdict
from victor_edge.stages.recipe import Thresholds
from victor_edge.stages.scoring import ENOUGH_GROUPS, Change, DecisionScore

_YOURS = "your held-out examples"
_KEPT = "the recipe's holdout"


def judge(kept: Evaluation, own: Evaluation | None, limits: Thresholds, corrected: Collection[str] = ()) -> Verdict:
    """`kept` scores what must not be lost, and `own` the user's held-out examples. Only the latter can say better.

    `corrected` names the decisions whose answers the user has set out to change.
    """
    losses = {_YOURS: list(_losses(own, limits, mean_loss=0))} if own else {}
    if kept is not own:
        losses[_KEPT] = list(_losses(kept, limits, limits.mean_loss, corrected))
    if any(losses.values()):
        return Verdict(word="worse", reason=" ".join(_brief(where, *found) for where, found in losses.items() if found))

    held = f" Nothing fell beyond its limit on {_KEPT}." if kept.changes and kept is not own else ""
    if not own:
        advice = "`victor-edge review` makes a holdout for HOLDOUT=."
        return Verdict(word="cannot tell", reason=f"None of your conversations is held out with labels; {advice}{held}")
    learned = [name for name, found in own.decisions.items() if name not in own.changes and _beats_a_constant(found)]
    if learned:
        scores = ", ".join(f"{name} ({own.measure} {own.decisions[name].score:.3f})" for name in learned)
        return Verdict(word="better", reason=f"It has learned {scores}, which the other model lacks.{held}")
    if not own.changes:
        return Verdict(word="cannot tell", reason=f"On {_YOURS} it does no better than a constant answer.{held}")

    mean = own.changes["mean"]
    measure = f"agreement with {', '.join(own.teachers)}" if own.teachers else "score"
    figures = f"On {mean.groups} held-out conversation{'s' * (mean.groups > 1)} of yours, mean {measure} {_went(mean)}"
    if mean.groups < ENOUGH_GROUPS:
        return Verdict(word="cannot tell", reason=f"{figures}, but it takes {ENOUGH_GROUPS} to tell.{held}")
    if mean.low > 0:
        return Verdict(word="better", reason=f"{figures}.{held}")
    return Verdict(word="cannot tell", reason=f"{figures}, which may be luck.{held}")


def _losses(found: Evaluation, limits: Thresholds, mean_loss: float, corrected: Collection[str] = ()) -> Iterator[str]:
    """A loss counts if it is over its limit and its whole interval is below zero. The mean, then the worst first."""
    ranked = sorted(found.changes.items(), key=lambda item: item[1].change)
    by_decision = {name: change for name, change in ranked if name != "mean"}
    uncorrected = [change.change for name, change in by_decision.items() if name not in corrected]
    if uncorrected and fmean(uncorrected) < -mean_loss and found.changes["mean"].high < 0:
        yield f"mean {found.measure} {_went(found.changes['mean'])}"
    for name, change in by_decision.items():
        limit = limits.corrected_loss if name in corrected else limits.decision_loss
        if change.change < -limit and change.high < 0:
            yield f"{name} {_went(change)}"


def _brief(where: str, loss: str, *others: str) -> str:
    more = f", and {len(others)} decision{'s' * (len(others) > 1)} fell too" if others else ""
    return f"On {where}, {loss}{more}."


def _went(change: Change) -> str:
    interval = f"95% interval of the change {change.low:+.3f} to {change.high:+.3f}"
    return f"went from {change.before:.3f} to {change.before + change.change:.3f} ({interval})"


def _beats_a_constant(found: DecisionScore) -> bool:
    """By two standard errors."""
    commonest = max((label.examples for label in found.labels.values()), default=0) / found.examples
    return found.score > commonest + 2 * (commonest * (1 - commonest) / found.examples) ** 0.5
