"use strict";
// A monitor's models over a period, best first, each tested against the leader.

const SIGNIFICANCE = 0.05;

function rankingOptions(place) {
  const metrics = metricsOf(place).filter(({ name }) => data.rankings.includes(name));
  return metrics.flatMap((metric) =>
    metric.at_cut
      ? cutOptions(place, ["monitor"]).map(({ key, label, cut }) => ({
          key,
          label: `${metric.label}, flagging ${label}`,
          metric,
          cut,
        }))
      : [{ key: metric.name, label: metric.label, metric }],
  );
}

/** Each model's estimate, and for all but the leader its `gap` and what to make of it. */
function standings(places, { metric, cut }, period) {
  const rows = places.map((place) => {
    const windows = within(windowsOf(place, cut), period).filter((window) => isKnown(estimate(metric, [window]).value));
    return { model: place.model, windows, ...estimate(metric, windows) };
  });
  const ranked = rows.filter(({ value }) => isKnown(value)).sort((a, b) => metric.better * (b.value - a.value));
  // The leader was picked by looking, so every pair that could have been compared is allowed for.
  const level = SIGNIFICANCE / ((ranked.length * (ranked.length - 1)) / 2);
  for (const row of ranked.slice(1)) {
    row.gap = difference(metric, row.windows, ranked[0].windows);
    row.verdict = gapVerdict(row.gap, metric, level);
  }
  if (ranked.length) ranked[0].verdict = "Leader";
  return [
    ...ranked,
    ...rows.filter(({ value }) => !isKnown(value)).map((row) => ({ ...row, verdict: "No figure in this period" })),
  ];
}

function gapVerdict({ shared, value, p }, metric, level) {
  if (!shared) return "No shared windows";
  if (!(p < level)) return "Within noise";
  return metric.better * value < 0 ? "Clearly behind" : "Ahead on shared windows";
}

function headline([leader, ...others], ranking) {
  if (!isKnown(leader.value)) return `No model has a figure for ${ranking.label}.`;
  const rivals = others.filter(({ value }) => isKnown(value));
  if (!rivals.length) return `Only ${leader.model} has a figure.`;
  const leads = `${leader.model} leads on ${ranking.label}`;
  const names = (rows) =>
    rows.length > 3 ? counted(rows.length, "other model") : rows.map(({ model }) => model).join(", ");
  const close = rivals.filter(({ verdict }) => verdict === "Within noise");
  const open = rivals.filter(({ verdict }) => verdict !== "Clearly behind");
  if (close.length) return `${leads}, but its lead over ${names(close)} is within noise.`;
  return open.length ? `${leads}, but not on the same windows as ${names(open)}.` : `${leads}, by more than noise.`;
}

function standingsTable(rows, metric) {
  const limits = rows.flatMap(({ low, value, high }) => [low, value, high]).filter(isKnown);
  const [least, most] = [Math.min(...limits), Math.max(...limits)];
  const along = (value) => (100 * (value - least)) / (most - least || 1);
  const range = ({ value, low = value, high = value }) => {
    const line = element("i", { style: `left: ${along(low)}%; right: ${100 - along(high)}%` });
    const dot = element("b", { style: `left: ${along(value)}%` });
    return isKnown(value) ? element("div", { class: "range", "aria-hidden": true }, line, dot) : "";
  };
  const columns = [
    { title: "Model", cell: (row) => row.model },
    { title: metric.label, cell: (row) => element("b", {}, shown(row.value, metric.style)) },
    { title: "Gap to leader", cell: (row) => (row.gap ? shown(row.gap.value, metric.style, true) : "") },
    { title: "Verdict", text: true, cell: (row) => row.verdict },
    { title: "95% interval", cell: (row) => shownInterval(row, metric.style) },
    { title: "", text: true, cell: range },
    { title: "Windows", cell: (row) => shown(row.windows.length, "count") },
    { title: "Labelled", cell: (row) => shown(totals(row.windows, ["n_labelled"]).n_labelled, "count") },
  ];
  return table(columns, rows);
}

class Leaderboard {
  constructor() {
    this.period = new PeriodPicker("board-", () => this.show());
    for (const id of ["board-monitor", "board-metric"]) byId(id).addEventListener("change", () => this.show());
  }

  show() {
    const modelsOf = ({ name, grain }) =>
      matching(data.series, { monitor: name, grain, ...WHOLE }, ["monitor", "grain", "segment"]);
    const contests = data.monitors.filter((monitor) => monitor.has_outcomes && modelsOf(monitor).length > 1);
    showIf("to-leaderboard", contests.length);
    if (!showIf("leaderboard", contests.length)) return;
    const { monitor } = choose(
      "board-monitor",
      contests.map((each) => ({ key: each.name, label: each.name, monitor: each })),
    );
    const places = modelsOf(monitor).sort((a, b) => inOrder(a.model, b.model));
    const ranking = choose("board-metric", rankingOptions(places[0]));
    const windows = places.flatMap((series) => unlisted(series, ["settled"]));
    const period = this.period.read(windows, monitor.grain);
    const rows = standings(places, ranking, period);
    const isSettled = within(windows, period).every(({ settled }) => settled);
    const caveat = isSettled ? "" : " Some windows are immature or short of labels.";
    const figure = ranking.cut
      ? "is that of all the period's rows"
      : `is the mean of each ${monitor.grain}'s own, weighted by its size, and not that of the period's rows pooled`;
    fill(
      "board-verdict",
      element("b", {}, `${monitor.name}, ${periodText(period)}: `),
      headline(rows, ranking),
      caveat,
    );
    fill("board-table", standingsTable(rows, ranking.metric));
    fill(
      "board-method",
      `${ranking.metric.label} here ${figure}. A gap is taken on the windows that both models have, and tested at 5% `,
      "with allowance for the number of models.",
    );
  }
}
