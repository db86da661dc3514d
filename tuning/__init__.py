"""Ray Tune's place in the import order: above `trainers`. It holds no search yet."""
