"use strict";
// One metric over time, above the volume.

const windowState = ({ frozen, mature, settled }) =>
  [frozen && "frozen", !mature && "immature", mature && !settled && "short of labels"].filter(Boolean).join(", ");

const ESTIMATE_LOOK = {
  line: { color: COLOURS.orange, width: 1.2, dash: "dashdot" },
  marker: { size: 6, symbol: "x-thin", line: { color: COLOURS.orange, width: 1.4 } },
};

/** Each run of windows that have an interval, as a closed outline. */
function band(points) {
  const runs = [[]];
  for (const point of points) {
    if (isKnown(point.low)) runs.at(-1).push(point);
    else runs.push([]);
  }
  const outline = runs
    .filter((run) => run.length)
    .flatMap((run) => [
      ...run.map((p) => [p.date, p.high]),
      ...run.map((p) => [p.date, p.low]).reverse(),
      [null, null],
    ]);
  const look = { mode: "lines", fill: "toself", fillcolor: COLOURS.band, line: { width: 0 } };
  return trace("95% interval", outline, { x: ([date]) => date, y: ([, limit]) => limit }, look);
}

function valueTraces(metric, points) {
  const text = (point) =>
    [point.date, `<b>${shownAs(metric, point.value)}</b>`, shownInterval(point, metric.style), windowState(point)]
      .filter(Boolean)
      .join("<br>");
  const where = (holds) => ({ x: (point) => point.date, y: (point) => (holds(point) ? point.value : NaN), text });
  const isSparse = points.length <= 31;
  const bars = (holds) => ({
    visible: isSparse,
    symmetric: false,
    array: points.map((point) => (holds(point) ? point.high - point.value : null)),
    arrayminus: points.map((point) => (holds(point) ? point.value - point.low : null)),
    color: COLOURS.pale,
    width: 3,
  });
  const drawn = (name, holds, look) =>
    points.some((point) => holds(point) && isKnown(point.value)) &&
    trace(name, points, where(holds), { mode: "lines+markers", error_y: bars(holds), ...look });
  const isFinal = (point) => (metric.needs_labels ? point.settled : point.ended);
  const hasBars = isSparse && points.some((point) => isKnown(point.low));
  const isShort = points.some((point) => !isFinal(point) && point.mature && isKnown(point.value));
  if (metric.estimated) return [drawn(metric.label, () => true, ESTIMATE_LOOK)];
  return [
    !isSparse && band(points),
    drawn(metric.label + (hasBars ? ", with 95% interval" : ""), isFinal, {
      line: { color: COLOURS.blue, width: 1.6 },
      marker: { size: isSparse ? 7 : 3 },
    }),
    drawn(isShort ? "Immature or short of labels" : "Immature", (point) => !isFinal(point), {
      line: { color: COLOURS.blue, width: 1, dash: "dot" },
      marker: { size: 6, color: "#fff", line: { color: COLOURS.blue, width: 1.3 } },
    }),
    drawn("Frozen", (point) => point.frozen, {
      mode: "markers",
      marker: { size: 7, symbol: "square-open", color: COLOURS.ink },
      error_y: {},
    }),
  ];
}

function volumeTraces(windows, grain, hasOutcomes) {
  const text = (window) => `${window.date}<br>${counted(window.n_predictions, "prediction")}`;
  const width = 0.8 * 86_400_000 * { day: 1, week: 7, month: 30 }[grain];
  const bars = (name, color, y) =>
    windows.some(y) &&
    trace(name, windows, { x: (w) => w.date, y, text }, { type: "bar", yaxis: "y2", width, marker: { color } });
  return [
    bars("Labelled", "#7d94b1", (window) => window.n_labelled),
    bars(hasOutcomes ? "Unlabelled" : "Predictions", "#d5dbe3", (window) => window.n_predictions - window.n_labelled),
  ];
}

function shading(from, to, fillcolor, text) {
  const label = { text, textposition: "top left", font: { size: 11 } };
  return { type: "rect", x0: from, x1: to, yref: "y domain", y0: 0, y1: 1, fillcolor, label, line: { width: 0 } };
}

/** Every incident of the model gets a mark, and those of this kind of metric are shaded while they last. */
function incidentMarks(place, metric, end) {
  const incidents = matching(data.incidents, place, MODEL);
  const label = (incident) => metricNamed(place, incident.metric)?.label ?? "Incident";
  const text = (incident) =>
    `${label(incident)}: opened ${incident.opened}, ${incident.closed ? `closed ${incident.closed}` : "still open"}`;
  const look = {
    mode: "markers",
    yaxis: "y3",
    cliponaxis: false,
    marker: { symbol: "triangle-down", size: 11, color: COLOURS.red },
  };
  const related = incidents.filter((incident) => metricNamed(place, incident.metric)?.group === metric.group);
  return {
    marks: trace("Incident opened", incidents, { x: (incident) => incident.opened, y: () => 0.97, text }, look),
    shapes: related.map((incident) => shading(incident.opened, incident.closed ?? end, "rgba(179, 38, 30, 0.06)", "")),
  };
}

function showTrend(place, metric, cut, onPick) {
  const windows = windowsOf(place, metric.at_cut && cut);
  const pointsOf = (each, some) => some.map((window) => ({ ...window, ...estimate(each, [window]) }));
  const points = pointsOf(metric, windows);
  // The estimate stands in where the labels are not final.
  const standIn = metricNamed(place, `estimated_${metric.name}`);
  const waiting = windows.slice(windows.findLastIndex(({ settled }) => settled) + 1);
  const reference = metric.name === "auc_difference" ? 0 : referenceValue(metric, place, cut);
  const all = windowsOf(place);
  const range = [shifted(all[0].date, -1, place.grain), shifted(all.at(-1).date, 1, place.grain)];
  const incidents = incidentMarks(place, metric, range[1]);
  const spans = matching(data.spans, place, MODEL).filter(({ start }) => start);
  const source = isKnown(referenceOf(place).developed_se) ? "Development sample" : "Reference";
  const name = metric.name === "auc_difference" ? "The champion" : `${source}, ${shownAs(metric, reference)}`;
  const level = { name, x: range, y: [reference, reference] };
  const isEmpty = !points.some((point) => isKnown(point.value));
  const reasons = [...new Set(all.map(({ note }) => note).filter(Boolean))].slice(0, 3).join("; ");

  fill("trend-title", `${metric.label} by ${place.grain}`);
  fill(
    "trend-words",
    metric.words,
    isEmpty ? element("b", {}, ` No window has a value${reasons && `: ${reasons}`}.`) : "",
  );
  const traces = [
    ...valueTraces(metric, points),
    ...(standIn ? valueTraces(standIn, pointsOf(standIn, waiting)) : []),
    isKnown(reference) && { ...level, mode: "lines", line: DASHED, hoverinfo: "skip" },
    incidents.marks,
    ...volumeTraces(all, place.grain, monitorOf(place).has_outcomes),
  ];
  const layout = {
    xaxis: axis("", "number", { type: "date", range, anchor: "y2", showgrid: false, ...dateTicks(all, place.grain) }),
    yaxis: axis(metric.label, metric.style, {
      domain: [0.25, 1],
      showticklabels: !isEmpty || traces.some((each) => each && each.name === standIn?.label),
      rangemode: metric.weight ? "normal" : "tozero",
    }),
    yaxis2: axis("Volume", "count", { domain: [0, 0.18], nticks: 3 }),
    yaxis3: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    barmode: "stack",
    legend: { ...LEGEND, traceorder: "normal" },
    shapes: [
      ...spans.map(({ start, end }) => shading(start, end, "rgba(88, 100, 116, 0.08)", "Reference")),
      ...incidents.shapes,
    ],
  };
  // An incident's mark can lie in the middle of a week or month.
  draw("trend", traces, layout, ({ x }) => onPick((all.findLast(({ date }) => date <= x) ?? all[0]).date));
  if (byId("trend-details").open) fill("trend-table", trendTable(place, metric, points));
}

/** Left alone, a short axis would be marked in hours. */
const dateTicks = (windows, grain) =>
  windows.length < 6
    ? { tickvals: windows.map(({ date }) => date), tickformat: grain === "month" ? "%b %Y" : "%Y-%m-%d" }
    : {};

function trendTable(place, metric, points) {
  const isTested = metric.name === monitorOf(place).headline && points.some((point) => isKnown(point.auc_change_p));
  const columns = [
    { title: "Window", cell: (point) => point.date },
    { title: metric.label, cell: (point) => shownAs(metric, point.value) },
    { title: "95% interval", cell: (point) => shownInterval(point, metric.style) },
    isTested && { title: "p against development", cell: (point) => shownP(point.auc_change_p) },
    { title: "Predictions", cell: (point) => shown(point.n_predictions, "count") },
    { title: "Labelled", cell: (point) => shown(point.n_labelled, "count") },
    { title: "Note", text: true, cell: (point) => [windowState(point), point.note].filter(Boolean).join("; ") },
  ];
  return table(columns, points.toReversed());
}
