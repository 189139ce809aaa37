"""The default schedules for a GPU. Each rule takes the loops that the ones before it have left."""

from explorer.schedule.rules.gpu.matmul import tile_products
from explorer.schedule.rules.gpu.plain import bind_threads
from explorer.schedule.rules.gpu.rows import map_rows

__all__ = ["bind_threads", "map_rows", "tile_products"]
