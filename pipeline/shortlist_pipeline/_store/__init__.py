"""Data sets as chunked, checksummed zarr arrays, wherever fsspec can reach."""

from shortlist_pipeline._store.arrays import DamagedData
from shortlist_pipeline._store.dataset import FORMAT_VERSION, Store, is_store, open_store
from shortlist_pipeline._store.importing import ensure_store, import_data
from shortlist_pipeline._store.location import Location
from shortlist_pipeline._store.writing import write_store

__all__ = [
    "FORMAT_VERSION",
    "DamagedData",
    "Location",
    "Store",
    "ensure_store",
    "import_data",
    "is_store",
    "open_store",
    "write_store",
]
