"""Sweeps: the plan, the record of trials, the search and the report. `tuning` runs the trials on Ray Tune."""
