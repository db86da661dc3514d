"""Ray Tune: the trials of a sweep, and the ready-made sweeps."""
