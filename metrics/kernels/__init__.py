"""Figures beyond one binary model's, for many windows at once.

A kernel takes labelled rows, with no nulls or NaN, and an ascending window number in `row`. It returns figures keyed
by `row`. Rows may have a `weight` (so many identical rows) or a `sample_weight` (which weights the ratios, leaves the
counts as row counts, and gives errors by the infinitesimal jackknife).

A window's figures are the same to the last bit whatever the order of its rows and whatever windows are beside it.
"""
