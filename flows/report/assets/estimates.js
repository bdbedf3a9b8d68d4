"use strict";
// What to expect of the windows that still wait for their labels, estimated from their scores.

const WINDOWS_CHECKED = 7;
const hasEstimates = (windowAtCut) => isKnown(windowAtCut.estimated_tp);

/** How the estimate did in the latest windows that can tell. */
function recordText(place, windows) {
  const both = windows.filter((window) => window.settled && isKnown(window.auc) && isKnown(window.estimated_auc));
  const latest = both.slice(-WINDOWS_CHECKED);
  const [measured, estimated] = ["auc", "estimated_auc"]
    .map((name) => metricNamed(place, name))
    .map((metric) => shownAs(metric, estimate(metric, latest).value));
  const when = `In the last ${counted(latest.length, place.grain)} with final labels`;
  return latest.length ? `${when}, the estimate was ${estimated} and the measured AUC ${measured}.` : "";
}

function showEstimates(place) {
  const all = windowsOf(place);
  const waiting = all
    .slice(all.findLastIndex(({ settled }) => settled) + 1)
    .filter((window) => isKnown(window.estimated_positive_rate));
  if (!showIf("estimates-card", waiting.length)) return;
  const period = { from: waiting[0].date, to: lastDayOf(waiting.at(-1).date, place.grain) };
  const atCut = (cut) => windowsOf(place, cut, period).filter(hasEstimates);
  const cuts = cutOptions(place, SERIES).filter(({ cut }) => atCut(cut).length);
  const cut = choose("estimates-cut", cuts)?.cut;
  const metrics = metricsOf(place).filter(({ estimated, at_cut }) => estimated && !at_cut);
  const predictions = counted(totals(waiting, ["n_predictions"]).n_predictions, "prediction");
  fill("estimates-period", element("b", {}, `${periodText(period)}: `), `${predictions} without final labels.`);
  fill("estimates-record", recordText(place, all));
  fill("estimated-figures", ...tiles(place, metrics, waiting));
  fill("estimated-matrix", ...(cut ? matrixView(place, atCut(cut), true) : []));
}
