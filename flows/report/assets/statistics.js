"use strict";
// The arithmetic of a period. An estimate is `{ value, low, high, se, weight }`, and what is undefined is NaN.

const Z_95 = 1.959963984540054;
const CELLS = ["tp", "fp", "fn", "tn", "n_flagged", "n_predictions"];
const LEAST_PAIRED_WINDOWS = 7;

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const totals = (rows, names) => Object.fromEntries(names.map((name) => [name, sum(rows, (row) => row[name] ?? 0)]));

/** A share with Wilson's interval. */
function proportion(hits, total) {
  const centre = (hits + Z_95 ** 2 / 2) / (total + Z_95 ** 2);
  const reach = (Z_95 * Math.sqrt((hits * (total - hits)) / total + Z_95 ** 2 / 4)) / (total + Z_95 ** 2);
  return { value: hits / total, low: Math.max(0, centre - reach), high: Math.min(1, centre + reach) };
}

/** F1 rises with the proportion tp / (tp + fp + fn), whose interval so carries over. */
function f1Estimate({ tp, fp, fn }) {
  const share = proportion(tp, tp + fp + fn);
  const weight = 2 * tp + fp + fn;
  const [low, high] = [share.low, share.high].map((limit) => (2 * limit) / (1 + limit));
  return { value: (2 * tp) / weight, low, high, se: (high - low) / (2 * Z_95), weight };
}

const AT_CUT = {
  precision: ({ tp, fp }) => proportion(tp, tp + fp),
  recall: ({ tp, fn }) => proportion(tp, tp + fn),
  specificity: ({ tn, fp }) => proportion(tn, tn + fp),
  npv: ({ tn, fn }) => proportion(tn, tn + fn),
  accuracy: ({ tp, fp, fn, tn }) => proportion(tp + tn, tp + fp + fn + tn),
  flagged_share: (cells) => proportion(cells.n_flagged, cells.n_predictions),
  f1: f1Estimate,
  balanced_accuracy: ({ tp, fp, fn, tn }) => ({ value: (tp / (tp + fn) + tn / (tn + fp)) / 2 }),
  lift: ({ tp, fp, fn, tn }) => ({ value: ((tp / (tp + fp)) * (tp + fp + fn + tn)) / (tp + fn) }),
  mcc: ({ tp, fp, fn, tn }) => ({
    value: (tp * tn - fp * fn) / Math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
  }),
};

/** A metric over one window or several. For a metric at a cut, the windows carry that cut's cells. */
function estimate(metric, windows) {
  if (metric.at_cut) return AT_CUT[metric.name](totals(windows, CELLS));
  const defined = windows.filter((window) => isKnown(window[metric.name]));
  const weightOf = (window) => (metric.weight ? window[metric.weight] : 1);
  const weight = sum(defined, weightOf);
  const total = sum(defined, (window) => weightOf(window) * window[metric.name]);
  if (metric.style === "count") return { value: total };
  if (metric.proportion) return proportion(total, weight);
  const value = total / weight;
  if (!metric.se || !defined.some((window) => isKnown(window[metric.se]))) return { value, weight };
  // A window with a lone positive has no standard error, so it counts with the largest that a share can have.
  const spread = sum(defined, (window) => (weightOf(window) * (window[metric.se] ?? 0.5)) ** 2);
  const se = (metric.se_scale * Math.sqrt(spread)) / weight;
  return { value, weight, se, low: Math.max(metric.floor, value - Z_95 * se), high: Math.min(1, value + Z_95 * se) };
}

/** The two-sided p-value of Student's t, from the finite series for whole degrees of freedom. */
function pValue(t, freedom) {
  const angle = Math.atan(Math.abs(t) / Math.sqrt(freedom));
  const odd = freedom % 2;
  let [series, term] = [0, odd ? Math.cos(angle) : 1];
  for (let power = odd; power <= freedom - 2; power += 2) {
    series += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return 1 - (odd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series);
}

/**
 * One model's figure minus another's, on the windows in which both have one.
 *
 * Given enough windows, the error comes from how the gap varies between them, which allows both for the models
 * scoring the same cases and for good and bad days. With fewer, the two sampling errors count as independent.
 */
function difference(metric, ours, theirs) {
  const byDate = new Map(theirs.map((window) => [window.date, window]));
  const pairs = ours.filter((window) => byDate.has(window.date)).map((window) => [window, byDate.get(window.date)]);
  const whole = [0, 1].map((side) =>
    estimate(
      metric,
      pairs.map((pair) => pair[side]),
    ),
  );
  const [value, shared] = [whole[0].value - whole[1].value, pairs.length];
  if (shared < LEAST_PAIRED_WINDOWS) {
    return { value, shared, p: pValue(value / Math.hypot(whole[0].se, whole[1].se), 10_000) };
  }
  const pull = (pair, side) => {
    const own = estimate(metric, [pair[side]]);
    return ((own.value - whole[side].value) * own.weight) / whole[side].weight;
  };
  const variance = (sum(pairs, (pair) => (pull(pair, 0) - pull(pair, 1)) ** 2) * shared) / (shared - 1);
  return { value, shared, p: value === 0 ? 1 : pValue(value / Math.sqrt(variance), shared - 1) };
}
