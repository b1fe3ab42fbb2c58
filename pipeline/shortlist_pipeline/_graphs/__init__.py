"""Engines that run the library's block functions: as Dask tasks over stored arrays, or in one process with a cache."""

from shortlist_pipeline._graphs.allocator import reusing_memory
from shortlist_pipeline._graphs.clock import working_seconds
from shortlist_pipeline._graphs.dask_engine import Cancelled, DaskEngine
from shortlist_pipeline._graphs.sharing_engine import SharingEngine

__all__ = ["Cancelled", "DaskEngine", "SharingEngine", "reusing_memory", "working_seconds"]
