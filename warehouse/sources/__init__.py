"""Where rows come from, and how they become typed columns."""
