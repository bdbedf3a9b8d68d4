"use strict";
// The figures of one period: its size, its pairs, its confusion matrix and the full list.

function showSummary(place, period, windows) {
  const counts = totals(windows, ["n_predictions", "n_labelled", "n_positive"]);
  const labels = `, ${shown(counts.n_labelled, "count")} labelled, ${shown(counts.n_positive, "count")} positive`;
  const size = counted(counts.n_predictions, "prediction") + (monitorOf(place).has_outcomes ? labels : "");
  const immature = windows.filter(({ mature }) => !mature).length;
  const short = windows.filter(({ mature, settled }) => mature && !settled).length;
  const frozen = windows.filter((window) => window.frozen).length;
  const sentences = [
    windows.length ? `${size}.` : "No window begins in this period.",
    immature > 0 && `With ${counted(immature, `immature ${place.grain}`)}, these figures may still change.`,
    short > 0 && `Includes ${counted(short, place.grain)} short of labels.`,
    frozen > 0 && `Includes ${counted(frozen, `frozen ${place.grain}`)}, whose source rows are gone.`,
    windows.length === 1 && windows[0].note && `Note: ${windows[0].note}.`,
  ];
  fill(
    "period-summary",
    period ? element("b", {}, `${periodText(period)}: `) : "",
    sentences.filter(Boolean).join(" "),
  );
}

function showKeyFigures(place, windows) {
  const tile = (metric) => {
    const figure = estimate(metric, windows);
    const reference = referenceValue(metric, place);
    const lines = [
      shownInterval(figure, metric.style),
      isKnown(reference) && `reference ${shown(reference, metric.style)}`,
    ];
    const small = lines.filter(Boolean).map((line) => element("small", {}, line));
    const parts = [element("dt", {}, metric.label), element("dd", {}, shown(figure.value, metric.style), ...small)];
    return isKnown(figure.value) ? [element("div", { class: "card", title: metric.words }, ...parts)] : [];
  };
  const metrics = metricsOf(place).filter(({ name }) => data.key_figures.includes(name));
  fill("key-figures", ...metrics.flatMap(tile));
}

function showPairs(windows) {
  const kinds = { concordant: "Concordant", tied: "Tied", discordant: "Discordant" };
  const counts = totals(windows, Object.keys(kinds));
  const pairs = sum(Object.values(counts), (count) => count);
  if (!showIf("pairs-card", pairs > 0)) return;
  const part = (kind) => element("span", { class: kind, style: `flex: ${counts[kind] / pairs}` });
  const name = (kind) => element("span", {}, element("span", { class: `swatch ${kind}` }), kinds[kind]);
  const columns = [
    { title: windows.length > 1 ? "Pairs within a window" : "Pairs", cell: name },
    { title: "Share", cell: (kind) => shown(counts[kind] / pairs, "percent") },
    { title: "Count", cell: (kind) => shown(counts[kind], "count") },
  ];
  fill("pairs-bar", ...Object.keys(kinds).map(part));
  fill("pairs", table(columns, Object.keys(kinds)));
}

/** The confusion matrix, over its precision, recall and F1. */
function matrixView(cells) {
  const cell = (name, words) =>
    element("td", { class: name }, element("b", {}, shown(cells[name], "count")), element("small", {}, words));
  const title = (scope, text) => element("th", { scope }, text);
  const titles = element("tr", {}, element("th", {}), title("col", "Flagged"), title("col", "Not flagged"));
  const rows = [
    element("tr", {}, title("row", "Actually positive"), cell("tp", "true positives"), cell("fn", "false negatives")),
    element("tr", {}, title("row", "Actually negative"), cell("fp", "false positives"), cell("tn", "true negatives")),
  ];
  const ratio = ({ name, label, words, style }) => {
    const value = element("dd", { class: name }, shown(AT_CUT[name](cells).value, style));
    return element("div", { title: words }, element("dt", {}, label), value);
  };
  return [
    element("table", { class: "matrix" }, element("thead", {}, titles), element("tbody", {}, ...rows)),
    element("dl", { class: "ratios" }, ...["precision", "recall", "f1"].map(metricNamed).map(ratio)),
  ];
}

function showMatrix(windows, cut, windowsAtCut) {
  if (!showIf("matrix-card", cut && windows.some((window) => window.n_labelled))) return;
  const caveat = leftOutText(windows.length - windowsAtCut.length);
  fill("matrix", ...matrixView(totals(windowsAtCut, CELLS)), caveat && element("p", { class: "quiet" }, caveat));
}

function showFigures(place, windows, cut, windowsAtCut) {
  if (!showIf("figures-card", windows.length)) return;
  showIf("figures-words", windows.length > 1);
  const rows = metricsOf(place)
    .filter((metric) => cut || !metric.at_cut)
    .flatMap((metric, i, all) => {
      const heading = metric.at_cut ? `Flagging ${cutText(cut, monitorOf(place))}` : metric.group;
      const reference = metric.style === "count" ? NaN : referenceValue(metric, place, cut);
      const row = { metric, reference, ...estimate(metric, metric.at_cut ? windowsAtCut : windows) };
      return metric.group === all[i - 1]?.group ? [row] : [{ heading }, row];
    });
  const columns = [
    { title: "Metric", cell: ({ metric }) => metric.label },
    { title: "Value", cell: ({ metric, value }) => element("b", {}, shown(value, metric.style)) },
    { title: "95% interval", cell: (row) => shownInterval(row, row.metric.style) },
    {
      title: data.references ? "Reference" : "",
      cell: ({ metric, reference }) => (isKnown(reference) ? shown(reference, metric.style) : ""),
    },
    { title: "What it means", text: true, cell: ({ metric }) => metric.words },
  ];
  fill("figures", table(columns, rows));
}
