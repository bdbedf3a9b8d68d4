"""The alert rules: stored windows in, incidents out.

A rule is a function from a `Record` to `Finding`s. To add one, write it, list it in `book.RULES` and name it in
`configs.alerts.RuleName`. A rule that compares a figure with the reference needs only a `drift.Signal`.
"""
