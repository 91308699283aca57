"""List tasks: a pipeline of operations on integers, shown by examples and labelled by its first step."""

from probeaudit.datasets.list_ops._tasks import list_tasks

__all__ = ["list_tasks"]
