"""How many GPUs a cluster may grow to."""

from typing import Any

import yaml

from perspray.distributed.ray_internals import autoscaler_file

_DEFAULT_NODES = 2


def gpus_allowed() -> int:
    """By the file that this cluster's autoscaler reads. It is 0 if there is none, or if this is not the head."""
    path = autoscaler_file()
    return most_gpus(yaml.safe_load(path.read_bytes())) if path and path.is_file() else 0


def most_gpus(config: dict[str, Any]) -> int:
    """On AWS, `ray up` has filled in each node type's GPUs from its instance type."""

    def gpus(node_type: dict[str, Any]) -> int:
        return int(node_type.get("resources", {}).get("GPU", 0))

    types = dict(config.get("available_node_types", {}))
    total, nodes_left = gpus(types.pop(config.get("head_node_type"), {})), config.get("max_workers", _DEFAULT_NODES)
    for node_type in sorted(types.values(), key=gpus, reverse=True):
        nodes = min(nodes_left, node_type.get("max_workers", nodes_left))
        total, nodes_left = total + nodes * gpus(node_type), nodes_left - nodes
    return total
