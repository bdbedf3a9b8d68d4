"use strict";
// Menus. They hold the page's state: each view reads them and draws itself anew.

/** Offer `{ key, label, group }` options and return the chosen one: that `wanted`, or as before, or the first. */
function choose(id, options, wanted = undefined) {
  const menu = byId(id);
  const chosen = options.find(({ key }) => key === (wanted ?? menu.value)) ?? options[0];
  const listing = JSON.stringify(options.map(({ key, label }) => [key, label]));
  // Rebuilding a menu would close it under someone who is using it.
  if (menu.listing !== listing) {
    const nodes = ([label, members]) => {
      const items = members.map((option) => new Option(option.label, option.key));
      return label === undefined ? items : [element("optgroup", { label }, ...items)];
    };
    menu.replaceChildren(...[...grouped(options, ({ group }) => group)].flatMap(nodes));
    menu.listing = listing;
  }
  menu.value = chosen?.key ?? "";
  menu.closest("label").hidden = !chosen;
  return chosen;
}

// The first of each is the default.
const PERIOD_LENGTHS = { day: [28, 1, 7, 90], week: [4, 1, 13], month: [3, 1, 12] };

/** Ready-made periods. The first ones end with the last window that has its labels, since partial labels mislead. */
function periodOptions(windows, grain, span) {
  const dates = windows.map(({ date }) => date).sort();
  const settledEnd = windows
    .filter(({ settled }) => settled)
    .map(({ date }) => date)
    .sort()
    .at(-1);
  const ending = (last, kind) =>
    PERIOD_LENGTHS[grain].map((length) => ({
      key: `${length}${kind}`,
      label: `Last ${length > 1 ? `${length} ${grain}s` : grain}${kind}`,
      from: shifted(last, 1 - length, grain),
      to: lastDayOf(last, grain),
    }));
  const isPending = settledEnd !== undefined && settledEnd < dates.at(-1);
  const all = { from: dates[0], to: lastDayOf(dates.at(-1), grain) };
  const hasReference = span?.start && span.end >= dates[0];
  return [
    ...(isPending ? ending(settledEnd, " with final labels") : []),
    ...ending(dates.at(-1), ""),
    ...(isPending
      ? [{ ...all, key: "settled", label: "All, up to the last final labels", to: lastDayOf(settledEnd, grain) }]
      : []),
    { ...all, key: "all", label: "All windows" },
    ...(hasReference ? [{ key: "reference", label: "The reference", from: span.start, to: span.end }] : []),
    { key: "custom", label: "Custom" },
  ];
}

/** A menu of periods and two date fields, whose ids begin with `prefix`. A window is in if its first day is. */
class PeriodPicker {
  constructor(prefix, onChange) {
    [this.menu, this.from, this.to] = ["period", "from", "to"].map((name) => byId(prefix + name));
    this.menu.addEventListener("change", () => {
      this.wanted = this.menu.value;
      onChange();
    });
    for (const field of [this.from, this.to]) {
      field.addEventListener("change", () => {
        this.wanted = "custom";
        onChange();
      });
    }
  }

  set(from, to) {
    [this.wanted, this.from.value, this.to.value] = ["custom", from, to];
  }

  read(windows, grain, span) {
    const preset = choose(this.menu.id, periodOptions(windows, grain, span), this.wanted ?? "");
    const dates = windows.map(({ date }) => date).sort();
    if (preset.from) [this.from.value, this.to.value] = [preset.from > dates[0] ? preset.from : dates[0], preset.to];
    return { from: this.from.value || dates[0], to: this.to.value || lastDayOf(dates.at(-1), grain) };
  }
}
