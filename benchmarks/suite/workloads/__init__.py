"""The table of workloads: the ``ROWS`` of every module in this package."""

from importlib import import_module
from pkgutil import iter_modules

WORKLOADS = {
    row.name: row
    for module in iter_modules(__path__)
    for row in import_module(f"{__name__}.{module.name}").ROWS
}
