"use strict";
// The arithmetic of a period. An estimate is `{ value, low, high, se, weight }`, and what is undefined is NaN.

const Z_95 = 1.959963984540054;
const SIGNIFICANCE = 0.05;
const CELLS = ["tp", "fp", "fn", "tn"];
const ESTIMATED_CELLS = CELLS.map((cell) => `estimated_${cell}`);
const COUNTS_AT_CUT = [...CELLS, ...ESTIMATED_CELLS, "n_flagged", "n_predictions"];
const LEAST_PAIRED_WINDOWS = 7;

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const totals = (rows, names) => Object.fromEntries(names.map((name) => [name, sum(rows, (row) => row[name] ?? 0)]));

/** A map from each key to its items. */
function grouped(items, key) {
  const groups = new Map(items.map((item) => [key(item), []]));
  for (const item of items) groups.get(key(item)).push(item);
  return groups;
}

/** A share with Wilson's interval. */
function proportion(hits, total) {
  const centre = (hits + Z_95 ** 2 / 2) / (total + Z_95 ** 2);
  const reach = (Z_95 * Math.sqrt((hits * (total - hits)) / total + Z_95 ** 2 / 4)) / (total + Z_95 ** 2);
  const [low, high] = [Math.max(0, centre - reach), Math.min(1, centre + reach)];
  return { value: hits / total, low, high, se: reach / Z_95, weight: total };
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
  estimated_precision: ({ estimated_tp: tp, estimated_fp: fp }) => ({ value: tp / (tp + fp) }),
  estimated_recall: ({ estimated_tp: tp, estimated_fn: fn }) => ({ value: tp / (tp + fn) }),
};

/** A multiclass figure from rows of `classes`. In an average, what is undefined for a class counts as 0. */
function overClasses(name, rows) {
  const classes = [...grouped(rows, (row) => row.class).values()].map((own) => totals(own, CELLS));
  const [actual, predicted] = [({ tp, fn }) => tp + fn, ({ tp, fp }) => tp + fp];
  const weight = sum(classes, actual);
  const mean = (ratio, weightOf) =>
    sum(classes, (cells) => weightOf(cells) * (AT_CUT[ratio](cells).value || 0)) / sum(classes, weightOf);
  const disagreement = (one, other) => sum(classes, (cells) => one(cells) * (weight - other(cells)));
  const beyondChance = disagreement(actual, predicted) - weight * sum(classes, ({ fn }) => fn);
  const [kind, ratio] = name.split("_");
  const figures = {
    macro: () => mean(ratio, () => 1),
    weighted: () => mean(ratio, actual),
    balanced: () => mean("recall", (cells) => Math.sign(actual(cells))),
    kappa: () => beyondChance / disagreement(actual, predicted),
    mcc: () => beyondChance / Math.sqrt(disagreement(actual, actual) * disagreement(predicted, predicted)),
  };
  return { value: figures[kind](), weight };
}

/** The weighted mean of a stored figure. One window keeps its stored limits, if they came with it. */
function storedMean(windows, name, weightOf, power = 1) {
  const defined = windows.filter((window) => isKnown(window[name]));
  const weight = sum(defined, weightOf);
  const value = (sum(defined, (window) => weightOf(window) * window[name] ** power) / weight) ** (1 / power);
  const limit = (end) => (defined.length === 1 ? defined[0][`${name}_${end}`] : null) ?? undefined;
  return { value, weight, low: limit("low"), high: limit("high") };
}

/** A metric over one window or several, from `windowsOf`. */
function estimate(metric, windows) {
  if (metric.pooled && metric.at_cut) return AT_CUT[metric.name](totals(windows, COUNTS_AT_CUT));
  if (metric.pooled)
    return overClasses(
      metric.name,
      windows.flatMap((window) => window.classes ?? []),
    );
  if (metric.style === "count") return { value: sum(windows, (window) => window[metric.name] ?? 0) };
  const defined = windows.filter((window) => isKnown(window[metric.name]));
  const weightOf = (window) => (metric.weight ? window[metric.weight] : 1);
  const mean = storedMean(defined, metric.name, weightOf, metric.is_root ? 2 : 1);
  const { value, weight } = mean;
  if (metric.proportion) return proportion(value * weight, weight);
  if (!metric.se || !defined.some((window) => isKnown(window[metric.se]))) return mean;
  // A window with a lone positive has no standard error, so it counts with the largest that a share can have.
  const spread = sum(defined, (window) => (weightOf(window) * (window[metric.se] ?? 0.5)) ** 2);
  const se = (metric.se_scale * Math.sqrt(spread)) / weight;
  return { value, weight, se, low: Math.max(metric.floor, value - Z_95 * se), high: Math.min(1, value + Z_95 * se) };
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
    return { value, shared, p: pValue(value / Math.hypot(whole[0].se, whole[1].se)) };
  }
  const pull = (pair, side) => {
    const own = estimate(metric, [pair[side]]);
    return ((own.value - whole[side].value) * own.weight) / whole[side].weight;
  };
  const variance = (sum(pairs, (pair) => (pull(pair, 0) - pull(pair, 1)) ** 2) * shared) / (shared - 1);
  return { value, shared, p: value === 0 ? 1 : pValue(value / Math.sqrt(variance), shared - 1) };
}
