"use strict";
// The views by score bin or rating grade: distribution, calibration, gains and lift.

const BIN_COUNTS = ["n_predictions", "n_labelled", "n_positive"];

/** A bin's observed and predicted rates, and the Jeffreys test of the one against the other. */
function binRates(windows, counts, monitor) {
  const mean = (name) => storedMean(windows, name, (window) => window.n_labelled);
  const score = mean("mean_labelled_score").value;
  const predicted = monitor.higher_is_positive ? score : 1 - score;
  if (monitor.sample_weighted) {
    return { predicted, rate: mean("positive_rate"), p: windows.length === 1 ? windows[0].jeffreys_p : NaN };
  }
  const { n_positive: positives, n_labelled: labelled } = counts;
  const isTested = monitor.graded && monitor.is_probability;
  const p = isTested ? betaBelow(predicted, positives + 0.5, labelled - positives + 0.5) : NaN;
  return { predicted, rate: proportion(positives, labelled), p };
}

/** The period's bins, from the lowest scores up. Gains run from the end at which positives are likeliest. */
function pooledBins({ row, windows }, monitor) {
  const names = Object.keys(windows[0]).filter((name) => name !== "date");
  const bins = binNames(row.upper).map((name, i) => {
    const own = windows.map((window) => Object.fromEntries(names.map((each) => [each, window[each]?.[i]])));
    const counts = totals(own, BIN_COUNTS);
    const rates = monitor.task === "binary" ? binRates(own, counts, monitor) : { rate: {} };
    // The reference's shares are weighted, so shares of rows must not stand beside them.
    const reference = monitor.sample_weighted ? NaN : row.reference_share[i];
    return { number: i + 1, name, ...counts, ...rates, reference };
  });
  const all = totals(bins, BIN_COUNTS);
  let [seen, found] = [0, 0];
  for (const bin of likeliestFirst(bins, monitor)) {
    seen += bin.n_labelled;
    found += bin.n_positive;
    bin.share = bin.n_predictions / all.n_predictions;
    if (!hasGains(monitor)) continue;
    bin.lift = (bin.rate.value * all.n_labelled) / all.n_positive;
    bin.depth = seen / all.n_labelled;
    bin.gain = found / all.n_positive;
  }
  return bins;
}

// Under sample weights, gains and lift would need weighted counts.
const hasGains = (monitor) => monitor.task === "binary" && !monitor.sample_weighted;
const likeliestFirst = (bins, monitor) => (monitor.higher_is_positive ? bins.toReversed() : bins);
const binTitle = (monitor) => (monitor.graded ? "Grade" : "Bin");
const numberOf = (bin) => bin.number;
const hoverOf = (name, style) => (bin) => `${bin.name}<br><b>${shown(bin[name], style)}</b>`;

function binAxis(bins, monitor) {
  const ticks = { dtick: Math.ceil(bins.length / 12), tick0: 1, showgrid: false, range: [0.4, bins.length + 0.6] };
  return axis(`${binTitle(monitor)}, from low scores to high`, "number", ticks);
}

function showDistribution(bins, monitor, caveat) {
  const hasReference = bins.some((bin) => isKnown(bin.reference));
  const bars = (label, name, marker) =>
    trace(label, bins, { x: numberOf, y: (bin) => bin[name], text: hoverOf(name, "percent") }, { type: "bar", marker });
  const hatched = {
    color: "#fff",
    line: { color: COLOURS.quiet, width: 1 },
    pattern: { shape: "/", size: 5, fgcolor: COLOURS.grey },
  };
  const share = monitor.sample_weighted ? "unweighted share of rows" : "share of predictions";
  const of = monitor.task === "multiclass" ? " of the predicted class's probability" : "";
  const words = `The ${share} in each ${binTitle(monitor).toLowerCase()}${of}`;
  fill("distribution-words", words, hasReference ? ", against the reference." : ".", caveat);
  const traces = [
    hasReference && bars("Reference", "reference", hatched),
    bars("This period", "share", { color: COLOURS.blue }),
  ];
  draw("distribution", traces, {
    xaxis: binAxis(bins, monitor),
    yaxis: axis("Predictions", "percent"),
    showlegend: hasReference,
  });
}

function showCalibration(bins, monitor) {
  const labelled = bins.filter((bin) => bin.n_labelled);
  const text = (bin) =>
    `${bin.name}<br><b>${shown(bin.rate.value, "percent")}</b><br>${shownInterval(bin.rate, "percent")}`;
  const x = monitor.is_probability ? (bin) => bin.predicted : numberOf;
  const observed = trace(
    labelled.some(({ rate }) => isKnown(rate.low)) ? "Observed, with 95% interval" : "Observed",
    labelled,
    { x, y: (bin) => bin.rate.value, text },
    {
      mode: "lines+markers",
      line: { color: COLOURS.blue, width: 1.6 },
      error_y: {
        symmetric: false,
        array: labelled.map(({ rate }) => rate.high - rate.value),
        arrayminus: labelled.map(({ rate }) => rate.value - rate.low),
        thickness: 1,
        width: 3,
      },
    },
  );
  const yaxis = axis("Positive rate", "percent", { rangemode: "tozero" });
  if (!monitor.is_probability) {
    fill("calibration-title", "Outcomes by score");
    fill("calibration-words", "The scores are ranks, so only the order of the rates should match.");
    draw("calibration", [observed], { xaxis: binAxis(bins, monitor), yaxis });
    return;
  }
  const reach = [0, Math.max(...labelled.map(x))];
  fill("calibration-title", "Calibration");
  fill("calibration-words", "Above the dashed line, positives are more common than predicted.");
  const xaxis = axis("Predicted rate", "percent", { rangemode: "tozero" });
  draw("calibration", [observed, { ...DIAGONAL, name: "Perfect", x: reach, y: reach }], { xaxis, yaxis });
}

function showGains(bins, monitor) {
  const points = [{ depth: 0, gain: 0 }, ...likeliestFirst(bins, monitor)];
  const text = (bin) =>
    `${shown(bin.depth, "percent")} of cases hold<br><b>${shown(bin.gain, "percent")}</b> of positives`;
  const look = { mode: "lines+markers", line: { color: COLOURS.blue, width: 1.6 } };
  const model = trace("Model", points, { x: (bin) => bin.depth, y: (bin) => bin.gain, text }, look);
  draw("gains", [model, DIAGONAL], {
    xaxis: shareAxis("Labelled cases, likeliest first"),
    yaxis: shareAxis("Positives found"),
  });
}

function showLift(bins, monitor) {
  const look = { type: "bar", marker: { color: COLOURS.blue } };
  const bars = trace("Model", bins, { x: numberOf, y: (bin) => bin.lift, text: hoverOf("lift") }, look);
  const level = { ...DIAGONAL, x: [0, bins.length + 1], y: [1, 1] };
  draw("lift", [bars, level], { xaxis: binAxis(bins, monitor), yaxis: axis("Lift") });
}

function showBinTable(bins, monitor) {
  const column = (title, of, style) => figureColumn(bins, title, of, style);
  const isTested = bins.some((bin) => isKnown(bin.p));
  const positives = monitor.has_outcomes && metricNamed({ monitor: monitor.name }, "n_positive");
  const test = ({ p }) =>
    isKnown(p) && p < SIGNIFICANCE ? element("b", { class: "flag" }, `▲\u00a0${shownP(p)}`) : shown(p);
  const columns = [
    { title: binTitle(monitor), cell: (bin) => String(bin.number) },
    { title: "Scores", cell: (bin) => bin.name },
    column("Predictions", (bin) => bin.n_predictions, "count"),
    column(monitor.sample_weighted ? "Share of rows" : "Share", (bin) => bin.share, "percent"),
    column("Reference", (bin) => bin.reference, "percent"),
    monitor.has_outcomes && column("Labelled", (bin) => bin.n_labelled, "count"),
    positives && column(positives.label, (bin) => bin.n_positive, "count"),
    monitor.is_probability && column("Predicted rate", (bin) => bin.predicted, "percent"),
    column("Positive rate", (bin) => bin.rate.value, "percent"),
    bins.some(({ rate }) => isKnown(rate.low)) && {
      title: "95% interval",
      cell: ({ rate }) => shownInterval(rate, "percent"),
    },
    isTested && { title: "Jeffreys p", cell: test },
    column("Lift", (bin) => bin.lift),
    column("Positives found", (bin) => bin.gain, "percent"),
  ];
  const order = { binary: "likeliest", survival: "riskiest", multiclass: "surest", regression: "highest" };
  showIf("jeffreys-words", isTested);
  fill("bins-title", `By ${monitor.graded ? "rating grade" : "score bin"}, ${order[monitor.task]} first`);
  fill("bins", table(columns, likeliestFirst(bins, monitor)));
}

function showBins(place, period) {
  const monitor = monitorOf(place);
  const found = alike(detailsOf(place).bins, place, period);
  const bins = found ? pooledBins(found, monitor) : [];
  const all = totals(bins, BIN_COUNTS);
  // All the cards take their places first, since a chart is drawn to the size of its card.
  const views = [
    showIf("distribution-card", all.n_predictions) && showDistribution,
    showIf("calibration-card", all.n_labelled && monitor.task === "binary") && showCalibration,
    showIf("gains-card", all.n_positive && hasGains(monitor)) && showGains,
    showIf("lift-card", all.n_positive && hasGains(monitor)) && showLift,
    showIf("bins-card", all.n_predictions) && showBinTable,
  ];
  for (const view of views.filter(Boolean)) view(bins, monitor, found.caveat);
}
