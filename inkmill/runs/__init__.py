"""A run as its user sees it: named, launched on Ray, followed, mirrored to MLflow and registered."""
