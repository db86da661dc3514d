"""Variables that Ray reads as it loads."""

REPLICAS = {
    # No handler blocks, so Serve's further threads and loops would only add to each request's time.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # It takes half the time of an actor call, and leaves no picture in the object store.
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**30),
    "MALLOC_ARENA_MAX": "1",  # glibc cannot give back the top of any other arena.
}
LOGS = {"RAY_DEDUP_LOGS": "0", "RAY_COLOR_PREFIX": "0", "PYTHONWARNINGS": "ignore::DeprecationWarning"}
# Only where the cluster is ours alone.
PRIVATE = {
    # Each interruption stalls all of a network's threads.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
}
