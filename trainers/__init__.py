"""Ray Train: the driver and its workers."""
