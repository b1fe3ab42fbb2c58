"""Data sets as chunked, checksummed zarr arrays, wherever fsspec can reach."""

# ruff: noqa: F401
from shortlist_pipeline._store.arrays import DamagedData
from shortlist_pipeline._store.dataset import FORMAT_VERSION, Store, is_store, open_store
from shortlist_pipeline._store.importing import ensure_store, has_parts, import_data
from shortlist_pipeline._store.leases import sole_writer
from shortlist_pipeline._store.location import Location
from shortlist_pipeline._store.processes import temporary_folder
from shortlist_pipeline._store.publishing import check_target
from shortlist_pipeline._store.writing import write_rows, write_store
