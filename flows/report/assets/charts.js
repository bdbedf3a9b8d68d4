"use strict";
// The look that all charts share. Plotly reads tags in its labels, so none of them is given text from the data.

const COLOURS = {
  ink: "#1b2533",
  quiet: "#586474",
  grid: "#e8ecf1",
  blue: "#1f5fa8",
  band: "rgba(31, 95, 168, 0.16)",
  pale: "#b7cfeb",
  grey: "#c6cdd7",
  orange: "#c2570c",
  red: "#b3261e",
};
const TICKS = { number: "", percent: ".3~%", count: "~s" };
const LEGEND = { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", itemclick: false, itemdoubleclick: false };
const DASHED = { color: COLOURS.quiet, dash: "dash", width: 1.3 };
const DIAGONAL = { x: [0, 1], y: [0, 1], name: "Guessing", mode: "lines", line: DASHED, hoverinfo: "skip" };

function axis(title, style = "number", more = {}) {
  return {
    title: { text: title, standoff: 8 },
    tickformat: TICKS[style],
    gridcolor: COLOURS.grid,
    linecolor: COLOURS.grey,
    zeroline: false,
    automargin: true,
    fixedrange: true,
    ...more,
  };
}

const shareAxis = (title) => axis(title, "percent", { range: [-0.02, 1.03] });

/** A trace of `points`, with a function for each of `x`, `y` and the hover `text`. */
function trace(name, points, { x, y, text }, look) {
  const hover = text ? { hovertext: points.map(text), hoverinfo: "text" } : { hoverinfo: "skip" };
  const known = (point) => (isKnown(y(point)) ? y(point) : null);
  return { name, x: points.map(x), y: points.map(known), ...hover, ...look };
}

function draw(id, traces, layout, onClick) {
  const chart = byId(id);
  const { fontFamily, fontSize } = getComputedStyle(chart);
  const em = parseFloat(fontSize);
  const common = {
    width: chart.clientWidth,
    height: chart.clientHeight,
    font: { family: fontFamily, size: 0.8 * em, color: COLOURS.quiet },
    // With room to begin with, Plotly seldom has to lay a chart out twice.
    margin: { l: 4.4 * em, r: em, t: 36, b: 3.2 * em },
    showlegend: true,
    legend: LEGEND,
    hoverlabel: { bgcolor: "#fff", bordercolor: COLOURS.grey, font: { color: COLOURS.ink } },
    dragmode: false,
  };
  Plotly.react(
    chart,
    traces.filter((each) => each?.x?.length),
    { ...common, ...layout },
    { displayModeBar: false },
  );
  chart.removeAllListeners("plotly_click");
  if (onClick) chart.on("plotly_click", ({ points }) => onClick(points[0]));
}
