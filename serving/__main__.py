"""`python -m serving ORDER`, as `inkmill.launch` starts it."""

import asyncio
import sys

from cluster import entry
from inkmill import launch
from inkmill.server import Order
from serving import settings

if __name__ == "__main__":
    order = Order.model_validate_json(sys.argv[1])
    variables = settings.REPLICAS | settings.LOGS | ({} if launch.in_job() else settings.PRIVATE)
    with entry.driver(lambda: None, variables) as driver:
        from serving.driver import serve_order

        asyncio.run(serve_order(order, driver))
