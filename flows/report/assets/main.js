"use strict";
// Unpack the figures and the charting library, and tie the menus to the views.

const GRAINS = ["day", "week", "month"];

/** One model in detail. A single file's evaluation has no time, so it gets only the views of a period. */
class Detail {
  constructor(overTime) {
    this.overTime = overTime;
    this.explorer = new Explorer();
    this.period = new PeriodPicker("", () => this.showPeriod());
    const listen = (ids, event, view) => ids.forEach((id) => byId(id).addEventListener(event, view));
    listen(["model", "grain", "segment"], "change", () => this.show());
    listen(["metric", "trend-cut"], "change", () => this.showTrend());
    listen(["trend-details"], "toggle", () => this.showTrend());
    listen(["matrix-cut"], "change", () => this.showPeriod());
    listen(["estimates-cut"], "change", () => showEstimates(this.place));
    this.links = [...document.querySelectorAll("a[data-model]")];
    for (const link of this.links) link.addEventListener("click", () => this.follow(link.dataset));
    showIf("over-time", overTime);
    showIf("detail", true);
    this.hasRivals = overTime || data.monitors[0].champion !== null;
    if (!this.hasRivals) fill("model-label", "Group");
  }

  /** Open what a link in the overview or in an incident points to. */
  follow(link) {
    const wanted = { model: keyOf(link, MODEL), segment: "" };
    const incident = data.incidents[link.incident];
    if (incident) {
      const grain = incident.grain ?? monitorOf(incident).grain;
      Object.assign(wanted, { metric: link.metric, grain, segment: keyOf(incident, SEGMENT) });
      wanted.cut = link.cut && keyOf(JSON.parse(link.cut), CUT);
      const end = incident.closed > incident.opened ? shifted(incident.closed, -1, "day") : incident.closed;
      this.period.set(incident.opened, end ?? "");
    }
    this.show(wanted);
  }

  /** It draws at once, as printing needs, unless the model's details have yet to be unpacked. */
  async show(wanted = {}) {
    const models = data.models.toSorted((a, b) => inOrder(a.monitor, b.monitor) || inOrder(a.model, b.model));
    const modelOption = (row) => ({
      key: keyOf(row, MODEL),
      label: row.model,
      group: this.hasRivals ? row.monitor : undefined,
      row,
    });
    const { key, row: model } = choose("model", models.map(modelOption), wanted.model);
    byId("detail").ariaBusy = !model.details;
    if (!model.details) {
      await unpackDetails(model);
      // The reader may have moved on meanwhile.
      return byId("model").value === key ? this.show(wanted) : undefined;
    }
    const ofModel = matching(data.series, model, MODEL);
    const grains = GRAINS.filter((grain) => ofModel.some((row) => row.grain === grain));
    const grain = choose(
      "grain",
      grains.map((key) => ({ key, label: key })),
      wanted.grain,
    ).key;
    const segment = choose("segment", segmentOptions(ofModel.filter((row) => row.grain === grain)), wanted.segment);
    this.place = Object.fromEntries(SERIES.map((name) => [name, segment.row[name]]));
    for (const id of ["model", "grain", "segment"]) byId(id).closest("label").hidden = byId(id).length < 2;
    const title = this.hasRivals ? [...new Set([this.place.monitor, this.place.model])].join(" / ") : this.place.model;
    fill("detail-title", title, this.place.segment === WHOLE.segment ? "" : `, ${segment.label}`);
    if (this.overTime) this.showTrend(wanted);
    showEstimates(this.place);
    this.showPeriod(wanted);
  }

  showTrend(wanted = {}) {
    const { headline } = monitorOf(this.place);
    const options = metricsOf(this.place).map((metric) => ({
      key: metric.name,
      label: metric.label,
      group: metric.group,
      metric,
    }));
    const cuts = cutOptions(this.place, SERIES);
    const usable = options.filter(({ metric }) => cuts.length || !metric.at_cut);
    // Another monitor starts from its own headline.
    const kept = this.charted === this.place.monitor && byId("metric").value;
    this.charted = this.place.monitor;
    const name = [wanted.metric, kept, headline].find((each) => usable.some(({ key }) => key === each));
    const { metric } = choose("metric", usable, name);
    const cut = choose("trend-cut", cuts, wanted.cut)?.cut;
    byId("trend-cut").closest("label").hidden = !metric.at_cut;
    showTrend(this.place, metric, cut, (date) => {
      this.period.set(date, lastDayOf(date, this.place.grain));
      this.showPeriod();
    });
  }

  showPeriod(wanted = {}) {
    const { place } = this;
    const all = windowsOf(place);
    const period = this.overTime ? this.period.read(all, place.grain, matching(data.spans, place, MODEL)[0]) : ALWAYS;
    const windows = within(all, period);
    const cut = choose("matrix-cut", cutOptions(place, SERIES), wanted.cut)?.cut;
    const windowsAtCut = cut ? windowsOf(place, cut, period) : [];
    showSummary(place, this.overTime && period, windows);
    showKeyFigures(place, windows);
    showDevelopment(place, windows);
    showPairs(place, windows);
    showMatrix(place, windows, cut, windowsAtCut);
    showClasses(place, period);
    showFeatures(place, period);
    showBins(place, period);
    this.explorer.show(place, period);
    showFigures(place, windows, cut, windowsAtCut);
  }
}

function segmentOptions(rows) {
  const option = (row) =>
    row.segment === WHOLE.segment
      ? { key: keyOf(row, SEGMENT), label: "Whole population", row }
      : { key: keyOf(row, SEGMENT), label: `${row.segment}: ${row.segment_value}`, group: row.segment, row };
  return rows.map(option).sort((a, b) => ("group" in a) - ("group" in b) || inOrder(a.label, b.label));
}

/** Charts follow the width of the window or of the paper, on which open incidents are also unfolded. */
function fitToMedium(detail) {
  let width = document.body.clientWidth;
  const redraw = () => {
    width = document.body.clientWidth;
    detail.show();
  };
  const folded = () => document.querySelectorAll("#incidents > .incident:not([open])");
  let unfolded = [];
  const onPaper = (isPrinting) => () => {
    if (isPrinting) unfolded = folded();
    for (const incident of unfolded) incident.open = isPrinting;
    document.documentElement.classList.toggle("on-paper", isPrinting);
    redraw();
  };
  addEventListener("resize", () => width !== document.body.clientWidth && redraw());
  addEventListener("beforeprint", onPaper(true));
  addEventListener("afterprint", onPaper(false));
}

async function start() {
  fill("loading", "Drawing the charts…");
  await Promise.all([
    unpacked("packed-0").then((text) => (data = JSON.parse(text))),
    unpacked("packed-library").then((script) => document.head.append(element("script", {}, script))),
  ]);
  const overTime = byId("overview") !== null;
  new Leaderboard(overTime).show();
  const detail = new Detail(overTime);
  const [worst] = detail.links;
  await detail.show({ model: worst && keyOf(worst.dataset, MODEL) });
  fitToMedium(detail);
  byId("loading").remove();
}

start().catch((error) => {
  fill("loading", "The charts could not be drawn. They need a browser from 2023 or later.");
  throw error;
});
