"""What to compute, the steps of a run, and the Prefect flows that wrap them."""
