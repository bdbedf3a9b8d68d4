"use strict";
// A model's features, ranked by their drift from the reference. History has them for the whole population.

function showFeatures(place, period) {
  const features = partsOf(detailsOf(place).features, { ...place, ...WHOLE }, period).map(({ row, windows }) => {
    const share = (name) => storedMean(windows, name, (window) => window.n_rows).value;
    return {
      name: row.feature,
      psi: storedMean(windows, "feature_psi", () => 1).value,
      latest: unlisted(row).at(-1).feature_psi,
      missing: share("missing_share"),
      usuallyMissing: share("reference_missing_share"),
      unseen: share("new_share"),
      examples: windows.findLast((window) => window.new_categories)?.new_categories ?? "",
    };
  });
  if (!showIf("features-card", features.length)) return;
  features.sort((a, b) => (b.psi || 0) - (a.psi || 0) || inOrder(a.name, b.name));
  // The scale never shrinks below a sizeable shift, so that noise looks small.
  const most = Math.max(0.25, features[0].psi || 0);
  const bar = ({ psi }) => element("div", { class: "bar", "aria-hidden": true, style: `--share: ${psi / most || 0}` });
  const column = (title, name, style) => figureColumn(features, title, (feature) => feature[name], style);
  const anyMissing = features.some(({ missing, usuallyMissing }) => missing || usuallyMissing);
  const unseen = ({ unseen, examples }) => (examples ? `${shown(unseen, "percent")}: ${examples}` : "");
  const columns = [
    { title: "Feature", cell: ({ name }) => name },
    { title: "PSI", cell: ({ psi }) => element("b", {}, shown(psi)) },
    { title: "", text: true, cell: bar },
    column(`PSI, latest ${place.grain}`, "latest"),
    anyMissing && column("Missing", "missing", "percent"),
    anyMissing && column("Missing in reference", "usuallyMissing", "percent"),
    features.some(({ examples }) => examples) && { title: "New categories", text: true, cell: unseen },
  ];
  showIf("features-scope", place.segment !== WHOLE.segment);
  fill("features", table(columns, features));
}
