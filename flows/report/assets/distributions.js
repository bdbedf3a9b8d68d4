"use strict";
// The distributions behind the page's tests.

/** By Stirling's series, after moving up to where that is accurate. */
function logGamma(x) {
  if (x < 20) return logGamma(x + 1) - Math.log(x);
  const series = 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series;
}

/** The distribution function of Beta(a, b), from its continued fraction by Lentz's method. */
function betaBelow(x, a, b) {
  if (!(x > 0 && x < 1)) return Math.min(1, Math.max(0, x));
  if (x > (a + 1) / (a + b + 2)) return 1 - betaBelow(1 - x, b, a);
  let [fraction, upper, lower] = [1, 1, 0];
  for (let step = 1; Math.abs(upper * lower - 1) > 1e-13 && step < 1e6; step++) {
    const m = Math.floor(step / 2);
    const term = ((step % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x) / ((a + step - 1) * (a + step));
    [upper, lower] = [1 + term / upper, 1 / (1 + term * lower)];
    fraction *= upper * lower;
  }
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta) / (a * fraction);
}

/** The two-sided p-value of Student's t. By default the degrees of freedom are so many that it is the normal's. */
const pValue = (t, freedom = 1e6) => betaBelow(freedom / (freedom + t ** 2), freedom / 2, 0.5);
