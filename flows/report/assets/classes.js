"use strict";
// A multiclass monitor's figures by class, and its full matrix.

const MOST_CLASSES_IN_MATRIX = 30;

/** The period's classes, commonest first. */
function pooledClasses(place, period) {
  const classes = partsOf(data.classes, place, period).map(({ row, windows }) => {
    const cells = totals(windows, CELLS);
    const ratio = (name) =>
      monitorOf(place).sample_weighted
        ? storedMean(windows, name, ({ tp, fp, fn, tn }) => tp + fp + fn + tn).value
        : AT_CUT[name](cells).value;
    return {
      name: row.class,
      actual: cells.tp + cells.fn,
      predicted: cells.tp + cells.fp,
      ...Object.fromEntries(["precision", "recall", "f1"].map((name) => [name, ratio(name)])),
      auc: storedMean(windows, "auc", ({ tp, fp, fn, tn }) => (tp + fn) * (fp + tn)).value,
    };
  });
  return classes.sort((a, b) => b.actual - a.actual || inOrder(a.name, b.name));
}

function classMatrix(place, period, classes) {
  const sides = ["actual", "predicted"];
  const counts = new Map(
    partsOf(detailsOf(place).class_matrix, place, period).map(({ row, windows }) => [
      keyOf(row, sides),
      totals(windows, ["n"]).n,
    ]),
  );
  const cell = (predicted) => (actual) => {
    const count = counts.get(keyOf({ actual: actual.name, predicted }, sides)) ?? 0;
    const style = `--share: ${count / actual.actual || 0}`;
    return element(actual.name === predicted ? "b" : "span", { style }, shown(count, "count"));
  };
  const columns = classes.map(({ name }) => ({ title: name, cell: cell(name) }));
  return table([{ title: "Actual ↓ Predicted →", cell: ({ name }) => name }, ...columns], classes);
}

function showClasses(place, period) {
  const classes = pooledClasses(place, period);
  showIf("class-matrix-card", classes.length);
  if (!showIf("classes-card", classes.length)) return;
  const column = (title, name, style) => figureColumn(classes, title, (each) => each[name], style);
  const columns = [
    { title: "Class", cell: ({ name }) => name },
    column("Actual", "actual", "count"),
    column("Predicted", "predicted", "count"),
    column("Precision", "precision", "percent"),
    column("Recall", "recall", "percent"),
    column("F1", "f1"),
    column("AUC", "auc"),
  ];
  const commonest = classes.slice(0, MOST_CLASSES_IN_MATRIX);
  const cut = commonest.length < classes.length;
  fill("classes", table(columns, classes));
  fill("class-matrix-cut", cut ? `These are the ${commonest.length} commonest of ${classes.length} classes.` : "");
  fill("class-matrix", classMatrix(place, period, commonest));
}
