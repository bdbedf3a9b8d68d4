"use strict";
// The views by score bin or rating grade: distribution, calibration, gains and lift.

const BIN_COUNTS = ["n_predictions", "n_labelled", "n_positive"];

/** The period's bins, from the lowest scores up. Gains run from the end at which positives are likeliest. */
function pooledBins({ row, windows }, monitor) {
  const bins = binNames(row.upper).map((name, i) => {
    const counts = Object.fromEntries(BIN_COUNTS.map((count) => [count, sum(windows, (window) => window[count][i])]));
    const labelled = windows.filter((window) => window.n_labelled[i]);
    const scoreSum = sum(labelled, (window) => (window.mean_labelled_score[i] ?? NaN) * window.n_labelled[i]);
    const rate = proportion(counts.n_positive, counts.n_labelled);
    return {
      number: i + 1,
      name,
      ...counts,
      rate,
      score: scoreSum / counts.n_labelled,
      reference: row.reference_share[i],
    };
  });
  const all = totals(bins, BIN_COUNTS);
  let [seen, found] = [0, 0];
  for (const bin of likeliestFirst(bins, monitor)) {
    seen += bin.n_labelled;
    found += bin.n_positive;
    bin.share = bin.n_predictions / all.n_predictions;
    bin.predicted = monitor.higher_is_positive ? bin.score : 1 - bin.score;
    bin.lift = (bin.rate.value * all.n_labelled) / all.n_positive;
    bin.depth = seen / all.n_labelled;
    bin.gain = found / all.n_positive;
  }
  return bins;
}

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
  const words = `The share of predictions in each ${binTitle(monitor).toLowerCase()}`;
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
    "Observed, with 95% interval",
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
  const column = (title, of, style) =>
    bins.some((bin) => isKnown(of(bin))) && { title, cell: (bin) => shown(of(bin), style) };
  const columns = [
    { title: binTitle(monitor), cell: (bin) => String(bin.number) },
    { title: "Scores", cell: (bin) => bin.name },
    column("Predictions", (bin) => bin.n_predictions, "count"),
    column("Share", (bin) => bin.share, "percent"),
    column("Reference", (bin) => bin.reference, "percent"),
    monitor.has_outcomes && column("Labelled", (bin) => bin.n_labelled, "count"),
    monitor.has_outcomes && column("Positives", (bin) => bin.n_positive, "count"),
    monitor.is_probability && column("Predicted rate", (bin) => bin.predicted, "percent"),
    column("Positive rate", (bin) => bin.rate.value, "percent"),
    column("Lift", (bin) => bin.lift),
    column("Positives found", (bin) => bin.gain, "percent"),
  ];
  fill("bins-title", monitor.graded ? "By rating grade, likeliest first" : "By score bin, likeliest first");
  fill("bins", table(columns.filter(Boolean), likeliestFirst(bins, monitor)));
}

function showBins(place, period) {
  const monitor = monitorOf(place);
  const found = alike(data.bins, place, period, [...BIN_COUNTS, "mean_labelled_score"]);
  const bins = found ? pooledBins(found, monitor) : [];
  const all = totals(bins, BIN_COUNTS);
  // All the cards take their places first, since a chart is drawn to the size of its card.
  const views = [
    showIf("distribution-card", all.n_predictions) && showDistribution,
    showIf("calibration-card", all.n_labelled) && showCalibration,
    showIf("gains-card", all.n_positive) && showGains,
    showIf("lift-card", all.n_positive) && showLift,
    showIf("bins-card", all.n_predictions) && showBinTable,
  ];
  for (const view of views.filter(Boolean)) view(bins, monitor, found.caveat);
}
