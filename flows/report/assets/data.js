"use strict";
// The packed figures. A row holds a series, with a list per column; a window is one place in those lists.

const MODEL = ["monitor", "model"];
const SEGMENT = ["segment", "segment_value"];
const SERIES = [...MODEL, "grain", ...SEGMENT];
const CUT = ["threshold", "top"];
const SHARED = ["cuts", "upper", "reference_share"]; // lists that hold for all of a row's windows
const ALWAYS = { from: "", to: "9" };
const WHOLE = { segment: "all", segment_value: "all" };
let data;

async function unpacked(id) {
  const text = atob(byId(id).textContent);
  byId(id).remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

/** Give a row of `data.models` its `details`: its bins, curves, class matrix and features. */
function unpackDetails(model) {
  return (model.unpacking ??= unpacked(`packed-${model.pack}`).then((text) => (model.details = JSON.parse(text))));
}

const keyOf = (row, names) => JSON.stringify(names.map((name) => row[name]));
const distinct = (rows, names) => [...new Map(rows.map((row) => [keyOf(row, names), row])).values()];
const matching = (rows = [], like, names) => rows.filter((row) => names.every((name) => row[name] === like[name]));
const within = (windows, { from, to }) => windows.filter(({ date }) => from <= date && date <= to);
const monitorOf = (place) => data.monitors.find(({ name }) => name === place.monitor);
const detailsOf = (place) => matching(data.models, place, MODEL)[0].details;
const metricNamed = (place, name) => monitorOf(place).metrics.find((metric) => metric.name === name);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

/** A row as an object for each of its windows in the period, in order of date. */
function unlisted(row, { from, to } = ALWAYS) {
  const names = Object.keys(row).filter((name) => Array.isArray(row[name]) && !SHARED.includes(name));
  const windows = [];
  row.date.forEach((date, i) => {
    if (date < from || date > to) return;
    const window = {};
    for (const name of names) window[name] = row[name][i];
    windows.push(window);
  });
  return windows.sort((a, b) => (a.date < b.date ? -1 : 1));
}

/** A series' rows, one for each class or feature, with their `windows` in the period. Those without any are left out. */
const partsOf = (rows, place, period) =>
  matching(rows, place, SERIES)
    .map((row) => ({ row, windows: unlisted(row, period) }))
    .filter(({ windows }) => windows.length);

/** The windows of a series, with the figures of `cut` if one is given, and those of their `classes` if they have any. */
function windowsOf(place, cut, period = ALWAYS) {
  const [series] = matching(data.series, place, SERIES);
  if (!series) return [];
  const windows = unlisted(series, period);
  if (!cut) {
    const named = (row) => unlisted(row, period).map((window) => ({ ...window, class: row.class }));
    const classes = grouped(matching(data.classes, place, SERIES).flatMap(named), ({ date }) => date);
    return windows.map((window) => Object.assign(window, { classes: classes.get(window.date) }));
  }
  const [matrix] = matching(data.matrices, { ...place, threshold: cut.threshold, top: cut.top }, [...SERIES, ...CUT]);
  const cells = new Map((matrix ? unlisted(matrix, period) : []).map((row) => [row.date, row]));
  return windows.filter(({ date }) => cells.has(date)).map((window) => Object.assign(window, cells.get(window.date)));
}

/** Those in use come first, since frozen windows may keep cuts that the config no longer has. */
function cutOptions(place, names) {
  const rows = matching(data.matrices, place, names);
  const latest = (row) => row.date.reduce((a, b) => (a > b ? a : b));
  const cuts = distinct(
    rows.map((row) => ({ ...row, latest: latest(row) })).sort((a, b) => inOrder(b.latest, a.latest)),
    CUT,
  );
  return cuts.map((cut) => ({ key: keyOf(cut, CUT), label: cutText(cut, monitorOf(place)), cut }));
}

/**
 * Counts at different cuts or edges never add up. Of the rows of a series, this takes the one with the period's
 * latest window, and gives its windows and a sentence on any that are left out.
 */
function alike(rows, place, period) {
  const found = partsOf(rows, place, period).sort((a, b) => inOrder(b.windows.at(-1).date, a.windows.at(-1).date));
  const leftOut = sum(found.slice(1), ({ windows }) => windows.length);
  return found.length ? { ...found[0], caveat: leftOutText(leftOut) } : null;
}

const referenceOf = (place) => matching(data.references, place, [...MODEL, ...SEGMENT])[0] ?? {};

/** The metric's value in the reference. A figure that depends on the window's length has one at the finest grain. */
function referenceValue(metric, place, cut) {
  if (metric.at_cut) {
    const like = { ...place, threshold: cut.threshold, top: cut.top };
    const rows = matching(data.reference_matrices, like, [...MODEL, ...SEGMENT, ...CUT]);
    return metric.pooled ? estimate(metric, rows).value : (rows[0]?.[metric.name] ?? NaN);
  }
  if (metric.pooled) {
    return overClasses(metric.name, matching(data.reference_classes, place, [...MODEL, ...SEGMENT])).value;
  }
  if (!metric.weight && place.grain !== monitorOf(place).grain) return NaN;
  return referenceOf(place)[metric.name] ?? NaN;
}

/** The metrics that this monitor has figures for. Estimates and tests count only if the series itself has them. */
function metricsOf(place) {
  const monitor = monitorOf(place);
  const has = (metric) => {
    const isOwn = metric.estimated || metric.name === "auc_difference";
    const rows = matching(metric.at_cut ? data.matrices : data.series, place, isOwn ? SERIES : ["monitor"]);
    const column = metric.at_cut ? (metric.estimated ? "estimated_tp" : "n_flagged") : metric.name;
    return rows.some((row) => row[column]?.some(isKnown));
  };
  const applies = (metric) => monitor.has_outcomes || !metric.needs_labels;
  return monitor.metrics.filter((metric) => metric.name === monitor.headline || (applies(metric) && has(metric)));
}
