"""`python -m serving ORDER`, as `inkmill.launch` starts it."""

import sys
import threading

from cluster import local
from inkmill import launch
from inkmill.server import Order

if __name__ == "__main__":
    order = Order.model_validate_json(sys.argv[1])
    stop = threading.Event()
    launch.when_asked_to_stop(stop.set)
    local.isolate()
    from serving.deployments import serve_until

    serve_until(stop, order)
