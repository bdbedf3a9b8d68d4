"use strict";
// The packed figures. A row holds a series, with a list per column; a window is one place in those lists.

const MODEL = ["monitor", "model"];
const SEGMENT = ["segment", "segment_value"];
const SERIES = [...MODEL, "grain", ...SEGMENT];
const CUT = ["threshold", "top"];
const WHOLE = { segment: "all", segment_value: "all" };
let data;

async function unpacked(id) {
  const text = atob(byId(id).textContent);
  byId(id).remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

const keyOf = (row, names) => JSON.stringify(names.map((name) => row[name]));
const distinct = (rows, names) => [...new Map(rows.map((row) => [keyOf(row, names), row])).values()];
const matching = (rows = [], like, names) => rows.filter((row) => names.every((name) => row[name] === like[name]));
const within = (windows, { from, to }) => windows.filter(({ date }) => from <= date && date <= to);
const monitorOf = (place) => data.monitors.find(({ name }) => name === place.monitor);
const metricNamed = (name) => data.metrics.find((metric) => metric.name === name);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

/** The named columns of a row, as an object per window, in order of date. */
function unlisted(row, names) {
  const windows = row.date.map((date, i) => {
    const window = { date };
    for (const name of names) window[name] = row[name][i];
    return window;
  });
  return windows.sort((a, b) => (a.date < b.date ? -1 : 1));
}

/** The windows of a series, with the cells of `cut` if one is given. */
function windowsOf(place, cut) {
  const [series] = matching(data.series, place, SERIES);
  if (!series) return [];
  const windows = unlisted(
    series,
    Object.keys(series).filter((name) => !SERIES.includes(name)),
  );
  if (!cut) return windows;
  const [matrix] = matching(data.matrices, { ...place, threshold: cut.threshold, top: cut.top }, [...SERIES, ...CUT]);
  const cells = new Map((matrix ? unlisted(matrix, CELLS.slice(0, -1)) : []).map((row) => [row.date, row]));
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
function alike(rows, place, period, names) {
  const found = matching(rows, place, SERIES)
    .map((row) => ({ row, windows: within(unlisted(row, names), period) }))
    .filter(({ windows }) => windows.length)
    .sort((a, b) => (a.windows.at(-1).date < b.windows.at(-1).date ? 1 : -1));
  const leftOut = sum(found.slice(1), ({ windows }) => windows.length);
  return found.length ? { ...found[0], caveat: leftOutText(leftOut) } : null;
}

/** The metric's value in the reference. A figure that depends on the window's length has one at the finest grain. */
function referenceValue(metric, place, cut) {
  if (metric.at_cut) {
    const like = { ...place, threshold: cut.threshold, top: cut.top };
    return estimate(metric, matching(data.reference_matrices, like, [...MODEL, ...SEGMENT, ...CUT])).value;
  }
  if (!metric.weight && place.grain !== monitorOf(place).grain) return NaN;
  return matching(data.references, place, [...MODEL, ...SEGMENT])[0]?.[metric.name] ?? NaN;
}

/** The metrics that this monitor has figures for. */
function metricsOf(place) {
  const monitor = monitorOf(place);
  const series = matching(data.series, place, ["monitor"]);
  const hasCuts = matching(data.matrices, place, ["monitor"]).length > 0;
  const has = (metric) => (metric.at_cut ? hasCuts : series.some((row) => row[metric.name]?.some(isKnown)));
  const applies = (metric) => monitor.has_outcomes || !metric.needs_labels;
  return data.metrics.filter((metric) => metric.name === monitor.headline || (applies(metric) && has(metric)));
}
