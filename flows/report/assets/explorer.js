"use strict";
// The threshold explorer. History holds exact counts at each cut that it offers.

class Explorer {
  constructor() {
    this.slider = byId("cut");
    this.slider.addEventListener("input", () => this.moveTo(this.cuts[this.slider.value]));
    byId("to-best").addEventListener("click", () => this.moveTo(this.best));
  }

  show(place, period) {
    const whole = { ...place, ...WHOLE };
    const found = alike(detailsOf(place).curves, whole, period);
    const dates = new Set(found?.windows.map(({ date }) => date));
    const all = totals(
      windowsOf(whole).filter(({ date }) => dates.has(date)),
      ["n_positive", "n_negative"],
    );
    [this.place, this.monitor] = [place, monitorOf(place)];
    if (!showIf("explorer-card", found?.row.cuts.length && all.n_positive && !this.monitor.sample_weighted)) return;
    this.baseRate = all.n_positive / (all.n_positive + all.n_negative);
    this.cuts = found.row.cuts.map((threshold, index) => {
      const [tp, fp] = ["tp", "fp"].map((name) => sum(found.windows, (window) => window[name][index]));
      const cells = { tp, fp, fn: all.n_positive - tp, tn: all.n_negative - fp };
      const ratios = { precision: tp / (tp + fp), recall: tp / all.n_positive, alarms: fp / all.n_negative };
      return { index, threshold, ...cells, ...ratios, f1: f1Estimate(cells).value };
    });
    const [exact] = matching(data.best_cuts, place, MODEL);
    this.best = this.at(exact?.best) ?? this.cuts.reduce((best, cut) => (cut.f1 > best.f1 ? cut : best));
    const configured = matching(data.matrices, whole, SERIES).map(({ threshold }) => this.at(threshold));
    const scope = place.segment === WHOLE.segment ? "" : " It covers the whole population, whatever the segment.";
    const among = exact ? "any threshold" : "these cuts";
    fill("explorer-words", `Counts are exact at each of ${counted(this.cuts.length, "cut")}.`, scope, found.caveat);
    fill(
      "best-cut",
      `The best F1 of ${among} is ${shown(this.best.f1)}, flagging ${cutText(this.best, this.monitor)}.`,
    );
    this.slider.max = this.cuts.length - 1;
    this.draw(this.at(this.wanted) ?? configured.find(Boolean) ?? this.best);
  }

  at(threshold) {
    return this.cuts.find((cut) => cut.threshold === threshold);
  }

  moveTo(cut) {
    this.wanted = cut.threshold;
    this.draw(cut);
  }

  draw(cut) {
    const words = cutText(cut, this.monitor);
    this.slider.value = cut.index;
    this.slider.setAttribute("aria-valuetext", `${words}, F1 ${shown(cut.f1)}`);
    fill("cut-shown", words);
    fill("explorer-matrix", ...matrixView(this.place, [cut]));
    this.curve("roc", cut, ["alarms", "False positive rate"], ["recall", "Recall"], DIAGONAL);
    const guessing = { ...DIAGONAL, y: [this.baseRate, this.baseRate] };
    this.curve("pr", cut, ["recall", "Recall"], ["precision", "Precision"], guessing);
  }

  curve(id, chosen, [across, xTitle], [up, yTitle], guessing) {
    const text = (cut) =>
      `${cutText(cut, this.monitor)}<br>${xTitle} ${shown(cut[across], "percent")}<br>${yTitle} ${shown(cut[up], "percent")}`;
    const at = { x: (cut) => cut[across], y: (cut) => cut[up] };
    const drawn = (name, cuts, look) =>
      trace(name, cuts, { ...at, text }, { customdata: cuts.map((cut) => cut.index), ...look });
    // A curve runs from flagging nothing to flagging everything, whether or not there are cuts that do.
    const [nothing, everything] = [
      { alarms: 0, recall: 0 },
      { alarms: 1, recall: 1, precision: this.baseRate },
    ];
    const path = [nothing, ...likeliestFirst(this.cuts, this.monitor), everything];
    const traces = [
      trace("Curve", path, at, { mode: "lines", line: { color: COLOURS.blue, width: 2 }, showlegend: false }),
      drawn("Cuts", this.cuts, { mode: "markers", marker: { color: COLOURS.blue, size: 4 }, showlegend: false }),
      drawn("This cut", [chosen], { mode: "markers", marker: { size: 11, color: COLOURS.orange } }),
      drawn("Best F1", [this.best], {
        mode: "markers",
        marker: { size: 14, symbol: "diamond-open", color: COLOURS.ink },
      }),
      guessing,
    ];
    const layout = { xaxis: shareAxis(xTitle), yaxis: shareAxis(yTitle) };
    draw(id, traces, layout, ({ customdata }) => this.moveTo(this.cuts[customdata]));
  }
}
