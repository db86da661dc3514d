"""Ray Serve: the HTTP interface and the deployments behind it."""
