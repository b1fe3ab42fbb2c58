"""Decide each row's one true label, by turns from its sources' reliability and from what the other rows predict."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from shortlist._blocks import DenseRows, gather, map_blocks
from shortlist._random import sample_rows
from shortlist._votes.census import Census
from shortlist._votes.panel import Panel, as_shares
from shortlist._votes.reliability import Reliability, estimate_reliability

LeftOut = Callable[[DenseRows], DenseRows]

# Few rounds, on purpose: where sources share mistakes, the estimates drift away from the votes as they converge.
ROUNDS = 8
_RULE_ROUNDS = 5

_LEAST_PROBABILITY = 1e-6
_SHARES_FROM_RULES = 0.3  # the power on the labels' shares, where they tell little but which rules were written
_CLEAREST = 0.1  # the share of rows on which the features are taken to be right
_BLAME = 0.45  # the share of the disagreements there that is laid on the votes


def infer_labels(
    panel: Panel, census: Census, P: DenseRows, left_out: LeftOut | None
) -> tuple[DenseRows, DenseRows | None]:
    """From the vote shares P, the labels' probabilities, and what the features alone last said."""
    by_rules, predicted = census.rule_share > 0.5, None
    if left_out and not by_rules and census.rows_by_votes[1]:
        predicted = left_out(P)
        odds = _lone_vote_odds(panel, P, predicted)
        P = map_blocks("doubt-lone-votes", _doubted, panel.blocks, panel, P, predicted, odds)
    for _ in range(_RULE_ROUNDS if by_rules else ROUNDS):
        predicted = left_out(P) if left_out else None
        reliability = estimate_reliability(panel, census, P)
        P = map_blocks("weigh-votes", _revised, panel.blocks, panel, P, predicted, reliability)
    return P, predicted


def probe_rows(panel: Panel) -> np.ndarray:
    """A sample that is small enough to look at in one place."""
    return sample_rows(panel.n_rows, int(np.clip(2**27 / panel.row_cost, 64, 8192)), 0)


def _lone_vote_odds(panel: Panel, P: DenseRows, predicted: DenseRows) -> float:
    """How much a vote says for its label, going by the rows where the features are clearest.

    Without this start, votes that no other vote contradicts would seem always right, and could never be corrected.
    """
    probe = probe_rows(panel)
    shares, predictions = gather(P, probe), gather(predicted, probe)
    clearest = np.argsort(-predictions.max(axis=1), kind="stable")[: max(int(_CLEAREST * len(probe)), 50)]
    error = _BLAME * (1 - shares[clearest, predictions[clearest].argmax(axis=1)].mean()) + 1e-3
    return float(max((1 - error) / error * (panel.n_labels - 1), 1))


def _doubted(span: slice, panel: Panel, P: DenseRows, predicted: DenseRows, odds: float) -> np.ndarray:
    block, lone = P[span], panel.ballots(span).per_row == 1
    doubted = as_shares(predicted[span] * np.where(block > 0, odds, 1))
    return panel.pinned(span, np.where(lone[:, None], doubted, block))


def _revised(
    span: slice, panel: Panel, P: DenseRows, predicted: DenseRows | None, reliability: Reliability
) -> np.ndarray:
    ballots, rule_share, log_shares = panel.ballots(span), reliability.census.rule_share, np.log(reliability.shares)
    logits = reliability.evidence(ballots, P[span])
    if predicted is None:
        power = 1 - rule_share * (1 - _SHARES_FROM_RULES)
        logits += power * log_shares
    else:
        power = 1
        logits += np.log(np.maximum(predicted[span], _LEAST_PROBABILITY))
    if rule_share:
        # A label's being common must not by itself overturn a rule for a rare one, which is what rules are written for.
        voted = ballots.spread(np.ones(len(ballots.rows))) > 0
        handicap = log_shares.max() - np.where(voted, log_shares, log_shares.min()).max(axis=1, keepdims=True)
        logits += rule_share * power * handicap * voted
    return panel.pinned(span, softmax(logits, axis=1))
