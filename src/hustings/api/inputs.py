"""Opening what `predict` is given."""

from hustings.core.task import Task
from hustings.tables.fields import open_for
from hustings.tables.reading import Data, Table
from hustings.tables.source import ReadOptions


def open_input(task: Task, data: Data, options: ReadOptions) -> Table:
    return open_for(task, data, options)
