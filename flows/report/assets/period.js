"use strict";
// The figures of one period: its size, its pairs, its confusion matrix and the full list.

function showSummary(place, period, windows) {
  const monitor = monitorOf(place);
  const counts = totals(windows, ["n_predictions", "n_labelled", "n_positive"]);
  const positives = {
    binary: `${shown(counts.n_positive, "count")} positive`,
    survival: counted(counts.n_positive, "event"),
  };
  const labels = monitor.has_outcomes ? [`${shown(counts.n_labelled, "count")} labelled`, positives[monitor.task]] : [];
  const size = [counted(counts.n_predictions, "prediction"), ...labels].filter(Boolean).join(", ");
  const immature = windows.filter(({ mature }) => !mature).length;
  const short = windows.filter(({ mature, settled }) => mature && !settled).length;
  const frozen = windows.filter((window) => window.frozen).length;
  const sentences = [
    windows.length ? `${size}.` : "No window begins in this period.",
    immature > 0 && `With ${counted(immature, `immature ${place.grain}`)}, these figures may still change.`,
    short > 0 && `Includes ${counted(short, place.grain)} short of labels.`,
    frozen > 0 && `Includes ${counted(frozen, `frozen ${place.grain}`)}, whose source rows are gone.`,
    windows.length === 1 && windows[0].note && `Note: ${windows[0].note}.`,
    monitor.sample_weighted && "Counts are rows, while ratios use the sample weights.",
  ];
  fill(
    "period-summary",
    period ? element("b", {}, `${periodText(period)}: `) : "",
    sentences.filter(Boolean).join(" "),
  );
}

/** The change in AUC or C-index since the development sample. The two are independent samples. */
function showDevelopment(place, windows) {
  const metric = metricNamed(place, monitorOf(place).headline);
  const [now, then] = [estimate(metric, windows), referenceOf(place)];
  if (!showIf("development", isKnown(then.developed_se) && isKnown(now.value))) return;
  const change = now.value - then[metric.name];
  const p = pValue(change / Math.hypot(now.se, then.developed_se));
  const verdict = p < SIGNIFICANCE ? `clearly ${change < 0 ? "lower" : "higher"}` : "within noise";
  fill(
    "development",
    element("b", {}, "Against the development sample: "),
    `${metric.label} went from ${shown(then[metric.name])} to ${shown(now.value)}, a change of `,
    shown(change, "number", true),
    isKnown(p) ? `. That is ${verdict} (p\u00a0${p < 0.001 ? "" : "=\u00a0"}${shownP(p)}).` : ".",
  );
}

/** A tile for each of the metrics that has a value. */
function tiles(place, metrics, windows) {
  const tile = (metric) => {
    const figure = estimate(metric, windows);
    const reference = referenceValue(metric, place);
    const lines = [
      shownInterval(figure, metric.style),
      isKnown(reference) && `reference ${shownAs(metric, reference)}`,
    ];
    const small = lines.filter(Boolean).map((line) => element("small", {}, line));
    const parts = [element("dt", {}, metric.label), element("dd", {}, shownAs(metric, figure.value), ...small)];
    return isKnown(figure.value) ? [element("div", { class: "card", title: metric.words }, ...parts)] : [];
  };
  return metrics.flatMap(tile);
}

function showKeyFigures(place, windows) {
  const metrics = metricsOf(place).filter(({ name }) => monitorOf(place).key_figures.includes(name));
  fill("key-figures", ...tiles(place, metrics, windows));
}

const PAIR_WORDS = {
  binary:
    "Each positive case is paired with each negative one, and a pair is concordant if the positive is ranked ahead.",
  regression:
    "Any two cases with different outcomes make a pair, which is concordant if the higher outcome is ranked ahead.",
  survival:
    "Each event is paired with each case known to have outlived it, and a pair is concordant if the event is ranked riskier.",
};

function showPairs(place, windows) {
  const shares = { concordant: "concordance", tied: "tied_share", discordant: "discordance" };
  if (
    !showIf(
      "pairs-card",
      windows.some((window) => isKnown(window.concordance)),
    )
  )
    return;
  const counts = totals(windows, Object.keys(shares));
  const kinds = Object.entries(shares).map(([kind, name]) => {
    const metric = metricNamed(place, name);
    return { kind, label: metric.label, share: estimate(metric, windows).value };
  });
  const part = ({ kind, share }) => element("span", { class: kind, style: `flex: ${share}` });
  const name = ({ kind, label }) => element("span", {}, element("span", { class: `swatch ${kind}` }), label);
  const columns = [
    { title: windows.length > 1 ? "Pairs within a window" : "Pairs", cell: name },
    {
      title: monitorOf(place).sample_weighted ? "Weighted share" : "Share",
      cell: ({ share }) => shown(share, "percent"),
    },
    { title: "Count", cell: ({ kind }) => shown(counts[kind], "count") },
  ];
  fill("pairs-words", PAIR_WORDS[monitorOf(place).task]);
  fill("pairs-bar", ...kinds.map(part));
  fill("pairs", table(columns, kinds));
}

/** The confusion matrix of some windows at a cut, over its ratios. With `isEstimate`, the one to expect. */
function matrixView(place, windows, isEstimate = false) {
  const [prefix, verb] = isEstimate ? ["estimated_", "Expected"] : ["", "Actually"];
  const cells = totals(windows, COUNTS_AT_CUT);
  const cell = (name, words) => {
    const count = shownAs({ style: "count", estimated: isEstimate }, cells[prefix + name]);
    return element("td", { class: name }, element("b", {}, count), element("small", {}, words));
  };
  const title = (scope, text) => element("th", { scope }, text);
  const titles = element("tr", {}, element("th", {}), title("col", "Flagged"), title("col", "Not flagged"));
  const rows = [
    element("tr", {}, title("row", `${verb} positive`), cell("tp", "true positives"), cell("fn", "false negatives")),
    element("tr", {}, title("row", `${verb} negative`), cell("fp", "false positives"), cell("tn", "true negatives")),
  ];
  const ratio = (metric) => {
    const value = element("dd", { class: metric.name }, shownAs(metric, estimate(metric, windows).value));
    return element("div", { title: metric.words }, element("dt", {}, metric.label), value);
  };
  const ratios = ["precision", "recall", "f1"].flatMap((name) => metricNamed(place, prefix + name) ?? []);
  return [
    element("table", { class: "matrix" }, element("thead", {}, titles), element("tbody", {}, ...rows)),
    element("dl", { class: "ratios" }, ...ratios.map(ratio)),
  ];
}

function showMatrix(place, windows, cut, windowsAtCut) {
  if (!showIf("matrix-card", cut && windows.some((window) => window.n_labelled))) return;
  const weights = monitorOf(place).sample_weighted
    ? "The ratios are weighted, so they do not follow from these counts."
    : "";
  const caveat = weights + leftOutText(windows.length - windowsAtCut.length);
  fill("matrix", ...matrixView(place, windowsAtCut), caveat && element("p", { class: "quiet" }, caveat));
}

function showFigures(place, windows, cut, windowsAtCut) {
  if (!showIf("figures-card", windows.length)) return;
  const monitor = monitorOf(place);
  const exact = monitor.sample_weighted ? "Counts" : "Counts, and what follows from a confusion matrix,";
  showIf("figures-words", windows.length > 1);
  fill(
    "figures-words",
    `${exact} are those of all the period's rows. The other figures are weighted means of the windows' own, `,
    "so pairs are compared only within a window.",
  );
  const rows = metricsOf(place)
    .filter((metric) => !metric.at_cut || (metric.estimated ? windowsAtCut.some(hasEstimates) : cut))
    .flatMap((metric, i, all) => {
      const heading = metric.at_cut ? `Flagging ${cutText(cut, monitor)}` : metric.group;
      const reference = metric.style === "count" ? NaN : referenceValue(metric, place, cut);
      const row = { metric, reference, ...estimate(metric, metric.at_cut ? windowsAtCut : windows) };
      return metric.group === all[i - 1]?.group ? [row] : [{ heading }, row];
    });
  const columns = [
    { title: "Metric", cell: ({ metric }) => metric.label },
    { title: "Value", cell: ({ metric, value }) => element("b", {}, shownAs(metric, value)) },
    { title: "95% interval", cell: (row) => shownInterval(row, row.metric.style) },
    {
      title: data.references ? "Reference" : "",
      cell: ({ metric, reference }) => (isKnown(reference) ? shownAs(metric, reference) : ""),
    },
    { title: "What it means", text: true, cell: ({ metric }) => metric.words },
  ];
  fill("figures", table(columns, rows));
}
