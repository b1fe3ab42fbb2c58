"""A shuffle through the store: a file for each sender, and a table of where each destination finds its shards."""

import io
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from shortlist._blocks import Block, Shard, Shuffled, is_csr
from shortlist_pipeline._store import DamagedData, Location

Address = tuple[str, int, int, int]  # file, start, stop, checksum
_TABLE = "table"


@dataclass(eq=False)
class StoredShuffle(Shuffled):
    location: Location
    key: str
    directory: dict[int, Address] = field(default_factory=dict)  # each destination's part of the table

    def send(self, sender: int, shards: dict[int, Shard]) -> dict[int, Address]:
        return self._write(str(sender), ((destination, _pack(shard)) for destination, shard in shards.items()))

    def deliver(self, sent: Sequence[dict[int, Address]]) -> None:
        """Write the table, once all have sent."""
        boxes = defaultdict(list)
        for addresses in sent:
            for destination, address in addresses.items():
                boxes[destination].append(address)
        self.directory = self._write(
            _TABLE, ((destination, json.dumps(box).encode()) for destination, box in boxes.items())
        )

    def shards(self, destination: int) -> list[Shard]:
        if destination not in self.directory:
            return []
        (table,) = self._read([self.directory[destination]])
        return [_unpack(content) for content in self._read(json.loads(table))]

    def _write(self, name: str, contents: Iterator[tuple[int, bytes]]) -> dict[int, Address]:
        addresses = {}

        def pieces() -> Iterator[bytes]:
            position = 0
            for destination, content in contents:
                addresses[int(destination)] = (name, position, position + len(content), zlib.crc32(content))
                position += len(content)
                yield content

        (self.location / name).write_bytes(pieces())
        return addresses

    def _read(self, addresses: Sequence[Address]) -> Iterator[bytes]:
        contents = self.location.read_ranges([address[:3] for address in addresses])
        for at, (name, _, _, checksum) in enumerate(addresses):
            content, contents[at] = contents[at], b""
            if isinstance(content, Exception) or zlib.crc32(content) != checksum:
                raise DamagedData(f"{self.location / name}: this file is missing or altered.", self.location.name)
            yield content


def _pack(shard: Shard) -> bytes:
    """A line of JSON that gives each array's type and shape, then their bytes."""
    header, arrays = [], []
    for block in shard:
        parts = (block.data, block.indices, block.indptr) if is_csr(block) else (block,)
        header.append([block.shape, [(part.dtype.str, part.shape) for part in parts]])
        arrays += [np.ascontiguousarray(part).data for part in parts]
    return b"".join([json.dumps(header).encode(), b"\n", *arrays])


def _unpack(content: bytes) -> Shard:
    stream = io.BytesIO(content)
    blocks: list[Block] = []
    for shape, layouts in json.loads(stream.readline()):
        parts = [np.empty(part_shape, dtype=np.dtype(kind)) for kind, part_shape in layouts]
        for part in parts:
            if part.dtype.hasobject:
                raise TypeError("A shuffle carries numbers only.")
            stream.readinto(part.reshape(-1).view(np.uint8))  # type: ignore[arg-type]
        blocks.append(parts[0] if len(parts) == 1 else sparse.csr_array(tuple(parts), shape=tuple(shape)))
    return tuple(blocks)
