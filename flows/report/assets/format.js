"use strict";
// How figures, cuts and dates are written.

const isKnown = (value) => Number.isFinite(value);

function shown(value, style = "number", signed = false) {
  if (!isKnown(value)) return "n/a";
  // A small figure gets more places, since positives can be rare.
  const isBelow = (limit) => value !== 0 && Math.abs(value) < limit;
  const texts = {
    count: () => Math.round(value).toLocaleString("en-US"),
    percent: () => `${(value * 100).toFixed(1 + isBelow(0.01) + isBelow(0.001))}${signed ? " pts" : "%"}`,
    number: () => (Math.abs(value) >= 1000 ? texts.count() : value.toFixed(isBelow(0.001) && !signed ? 6 : 3)),
  };
  return ((signed && value >= 0 ? "+" : "") + texts[style]()).replace(/^-/, "−");
}

/** A metric's value. That of an estimate always carries the sign for one. */
const shownAs = (metric, value) => (metric.estimated && isKnown(value) ? "≈\u00a0" : "") + shown(value, metric.style);
const shownP = (p) => (isKnown(p) && p < 0.001 ? "<\u00a00.001" : shown(p));
const shownInterval = ({ low, high }, style) => (isKnown(low) ? `${shown(low, style)} to ${shown(high, style)}` : "");
const counted = (count, noun) => `${shown(count, "count")} ${noun}${count === 1 ? "" : "s"}`;
const periodText = ({ from, to }) => (from === to ? from : `${from} to ${to}`);
const leftOutText = (count) =>
  count ? ` This leaves out ${counted(count, "window")} stored with another reference or config.` : "";

function cutText({ threshold, top }, monitor) {
  if (isKnown(threshold)) return `scores ${monitor.higher_is_positive ? "above" : "below"} ${threshold}`;
  return isKnown(top) ? `the top ${Number((top * 100).toPrecision(12))}%` : "by the logged decision";
}

/** Names for bins that end at `uppers`, with as few digits as tell them apart. */
function binNames(uppers) {
  const edges = uppers.slice(0, -1).map((text) => Number(text.replace("inf", "Infinity")));
  if (!edges.length) return ["all scores"];
  const rounded = (digits) => edges.map((edge) => Number(edge.toPrecision(digits)));
  let digits = Math.max(...edges.filter(isKnown).map(Math.abs)) < 1 ? 3 : 5;
  while (digits < 17 && new Set(rounded(digits)).size < edges.length) digits += 1;
  const short = rounded(digits);
  return [`≤ ${short[0]}`, ...short.slice(1).map((edge, i) => `> ${short[i]}, ≤ ${edge}`), `> ${short.at(-1)}`];
}

/** The ISO date that lies `count` windows of `grain` after another. */
function shifted(date, count, grain) {
  const day = new Date(date);
  if (grain === "month") day.setUTCMonth(day.getUTCMonth() + count);
  else day.setUTCDate(day.getUTCDate() + count * (grain === "week" ? 7 : 1));
  return day.toISOString().slice(0, 10);
}

const lastDayOf = (date, grain) => shifted(shifted(date, 1, grain), -1, "day");
