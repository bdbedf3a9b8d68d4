"""Figures straight from their definitions, over all pairs."""

import math

import numpy as np


def pair_figures(positives, negatives):
    above, below = np.array(positives, dtype=float)[:, None], np.array(negatives, dtype=float)[None, :]
    wins = (above > below) + 0.5 * (above == below)
    concordant, discordant, tied = (int(found.sum()) for found in (above > below, above < below, above == below))
    n1, n0 = wins.shape
    n, pairs, lead = n1 + n0, n1 * n0, concordant - discordant
    return {
        "pairs": pairs,
        "concordant": concordant,
        "discordant": discordant,
        "tied": tied,
        "concordance": divide(concordant, pairs),
        "discordance": divide(discordant, pairs),
        "tied_share": divide(tied, pairs),
        "auc": divide(concordant + tied / 2, pairs),
        "auc_se": math.sqrt(wins.mean(1).var(ddof=1) / n1 + wins.mean(0).var(ddof=1) / n0) if min(n1, n0) > 1 else None,
        "somers_d": divide(lead, pairs),
        "gamma": divide(lead, concordant + discordant),
        "tau_a": divide(lead, n * (n - 1) / 2),
        "ks": max(abs((above <= at).mean() - (below <= at).mean()) for at in [*positives, *negatives])
        if pairs
        else None,
        "average_precision": divide(
            sum((above >= at).sum() / ((above >= at).sum() + (below >= at).sum()) for at in positives), n1
        ),
    }


def matrix(positives, negatives, unlabelled, is_flagged):
    tp, fp, others = (sum(map(is_flagged, scores)) for scores in (positives, negatives, unlabelled))
    return {
        "tp": tp,
        "fp": fp,
        "fn": len(positives) - tp,
        "tn": len(negatives) - fp,
        "precision": divide(tp, tp + fp),
        "recall": divide(tp, len(positives)),
        "flagged_share": divide(tp + fp + others, len(positives) + len(negatives) + len(unlabelled)),
    }


def deciles(scores):
    return sorted({sorted(scores)[len(scores) * i // 10] for i in range(1, 10)})


def in_bins(scores, edges):
    bins = [[] for _ in range(len(edges) + 1)]
    for score in scores:
        bins[sum(score > edge for edge in edges)].append(score)
    return bins


def psi(scores, reference, edges):
    actual, expected = (
        [max(len(each), 0.5) / len(rows) for each in in_bins(rows, edges)] for rows in (scores, reference)
    )
    return sum((a - e) * math.log(a / e) for a, e in zip(actual, expected, strict=True))


def divide(top, bottom):
    return top / bottom if bottom else None


def picked(row, names):
    return {name: row[name] for name in names}
