"use strict";
// A monitor's models over a period, best first, each tested against the leader.

function rankingOptions(place) {
  const metrics = metricsOf(place).filter(({ name }) => monitorOf(place).rankings.includes(name));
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

/** The paired DeLong test of a challenger's windows. Each window has its own cases, so their errors are independent. */
function pairedTest(place, windows) {
  const tested = windows.filter((window) => isKnown(window.auc_difference_se));
  const gap = estimate(metricNamed(place, "auc_difference"), tested);
  const p = gap.value === 0 ? 1 : pValue(gap.value / gap.se);
  return { ...gap, p, shared: tested.length, cases: totals(tested, ["n_shared"]).n_shared };
}

/** A model's figure minus the leader's. History has the paired test of AUC if one of the two is the champion. */
function gapTo(leader, row, metric) {
  const { champion } = monitorOf(row.place);
  if (metric.name === "auc" && [leader.model, row.model].includes(champion)) {
    const [challenger, sign] = leader.model === champion ? [row, 1] : [leader, -1];
    const test = pairedTest(challenger.place, challenger.windows);
    if (test.shared) return { ...test, value: sign * test.value };
  }
  return difference(metric, row.windows, leader.windows);
}

/** Each model's estimate, and for all but the leader its `gap` and what to make of it. */
function standings(places, { metric, cut }, period) {
  const rows = places.map((place) => {
    const windows = windowsOf(place, cut, period).filter((window) => isKnown(estimate(metric, [window]).value));
    return { place, model: place.model, windows, ...estimate(metric, windows) };
  });
  const ranked = rows.filter(({ value }) => isKnown(value)).sort((a, b) => metric.better * (b.value - a.value));
  // The leader was picked by looking, so every pair that could have been compared is allowed for.
  const level = SIGNIFICANCE / ((ranked.length * (ranked.length - 1)) / 2);
  for (const row of ranked.slice(1)) {
    row.gap = gapTo(ranked[0], row, metric);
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
  if (!isKnown(p) && value !== 0) return "Too little to test";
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
  const untested = rivals.filter(({ verdict }) => verdict === "Too little to test");
  if (untested.length) return `${leads}, but there is too little to test its lead over ${names(untested)}.`;
  return open.length ? `${leads}, but not on the same windows as ${names(open)}.` : `${leads}, by more than noise.`;
}

function standingsTable(rows, metric, { champion }) {
  const limits = rows.flatMap(({ low, value, high }) => [low, value, high]).filter(isKnown);
  const [least, most] = [Math.min(...limits), Math.max(...limits)];
  const along = (value) => (100 * (value - least)) / (most - least || 1);
  const range = ({ value, low = value, high = value }) => {
    const line = element("i", { style: `left: ${along(low)}%; right: ${100 - along(high)}%` });
    const dot = element("b", { style: `left: ${along(value)}%` });
    return isKnown(value) ? element("div", { class: "range", "aria-hidden": true }, line, dot) : "";
  };
  const columns = [
    { title: "Model", cell: ({ model }) => (model === champion ? `${model} (champion)` : model) },
    { title: metric.label, cell: (row) => element("b", {}, shown(row.value, metric.style)) },
    { title: "Gap to leader", cell: (row) => (row.gap ? shown(row.gap.value, metric.style, true) : "") },
    { title: "Verdict", text: true, cell: (row) => row.verdict },
    rows.some(({ low }) => isKnown(low)) && { title: "95% interval", cell: (row) => shownInterval(row, metric.style) },
    { title: "", text: true, cell: range },
    data.spans && { title: "Windows", cell: (row) => shown(row.windows.length, "count") },
    { title: "Labelled", cell: (row) => shown(totals(row.windows, ["n_labelled"]).n_labelled, "count") },
  ];
  return table(columns, rows);
}

function showChallengers(places, monitor, period) {
  const rows = places
    .filter(({ model }) => model !== monitor.champion)
    .map((place) => ({ model: place.model, ...pairedTest(place, windowsOf(place, null, period)) }))
    .sort((a, b) => isKnown(b.value) - isKnown(a.value) || b.value - a.value);
  const level = SIGNIFICANCE / rows.filter(({ shared }) => shared).length;
  const verdict = ({ shared, value, p }) => {
    if (!shared) return "Too few shared cases";
    if (!(p < level)) return "Within noise";
    return element("b", {}, value > 0 ? "▲\u00a0Better" : "▼\u00a0Worse");
  };
  const columns = [
    { title: "Challenger", cell: (row) => row.model },
    { title: "AUC difference", cell: (row) => element("b", {}, shown(row.value, "number", true)) },
    { title: "Verdict", text: true, cell: verdict },
    { title: "p", cell: (row) => shownP(row.p) },
    { title: "95% interval", cell: (row) => shownInterval(row) },
    { title: "Shared cases", cell: (row) => shown(row.cases, "count") },
  ];
  fill("challengers-title", `Challengers against the champion, ${monitor.champion}`);
  fill("challengers", table(columns, rows));
}

/** Says how a period's figure is made. */
function figureText({ label, pooled, proportion, weight }, monitor) {
  const ofRows =
    pooled || proportion || (monitor.task === "regression" && weight !== "pairs" && !monitor.sample_weighted);
  const mean = `the mean of each ${monitor.grain}'s own, weighted by its size, and not that of the period's rows pooled`;
  return `${label} here is ${ofRows ? "that of all the period's rows" : mean}. `;
}

class Leaderboard {
  constructor(overTime) {
    this.period = overTime && new PeriodPicker("board-", () => this.show());
    if (!overTime) fill("board-monitor-label", "Group");
    for (const id of ["period", "from", "to"]) byId(`board-${id}`).closest("label").hidden = !overTime;
    for (const id of ["board-monitor", "board-metric"]) byId(id).addEventListener("change", () => this.show());
  }

  show() {
    const modelsOf = ({ name, grain }) =>
      matching(data.series, { monitor: name, grain, ...WHOLE }, ["monitor", "grain", "segment"]);
    const contests = data.monitors.filter(
      // A single file's groups stand as models, but are no rivals.
      (monitor) => monitor.has_outcomes && modelsOf(monitor).length > 1 && (this.period || monitor.champion),
    );
    if (this.period) showIf("to-leaderboard", contests.length);
    if (!showIf("leaderboard", contests.length)) return;
    const { monitor } = choose(
      "board-monitor",
      contests.map((each) => ({ key: each.name, label: each.name, monitor: each })),
    );
    const places = modelsOf(monitor).sort((a, b) => inOrder(a.model, b.model));
    const ranking = choose("board-metric", rankingOptions(places[0]));
    const windows = places.flatMap(({ date, settled }) => unlisted({ date, settled }));
    const period = this.period ? this.period.read(windows, monitor.grain) : ALWAYS;
    const rows = standings(places, ranking, period);
    const isSettled = within(windows, period).every(({ settled }) => settled);
    const caveat = isSettled ? "" : " Some windows are immature or short of labels.";
    const scope = this.period ? `${monitor.name}, ${periodText(period)}` : monitor.name;
    byId("board-monitor").closest("label").hidden = contests.length < 2;
    fill("board-verdict", element("b", {}, `${scope}: `), headline(rows, ranking), caveat);
    fill("board-table", standingsTable(rows, ranking.metric, monitor));
    fill(
      "board-method",
      this.period ? `${figureText(ranking.metric, monitor)}A gap is taken on the windows that both models have. ` : "",
      monitor.champion && ranking.metric.name === "auc"
        ? "A gap that involves the champion is that of the paired test below. "
        : "",
      "Gaps are tested at 5%, with allowance for the number of models.",
    );
    if (showIf("challengers-card", monitor.champion)) showChallengers(places, monitor, period);
  }
}
