"""`--address`: the same command again, as a Ray job, with what it needs put where the cluster can read it."""
