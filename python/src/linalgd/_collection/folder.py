"""Reads a folder of format 1. Whatever is read is checked first."""

import functools
import hashlib
import json
import re
import struct
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import Error
from .._protocol import DType, NDArray, named_type
from .._tensor import CHUNK, Spec, Tensor, as_bytes
from .crc import crc32c
from .metric import FLOAT32, MAX_WIDTH, METRICS, Space
from .state import Nominee, Segment, State

FORMAT = 1
MAX_MANIFEST = 64 << 20

_NAME = re.compile(r"(segment|deleted)-[0-9a-f]{16}\.safetensors")
_SAFETENSORS = {"int32": "I32", "int64": "I64", "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64"}
_KEY = np.dtype([("id", "<i8"), ("id_sum", "<u4"), ("vector_sum", "<u4")])


def _damaged(path: Path, why: str) -> Error:
    return Error("DAMAGED", f"{path} is damaged: {why}")


class _File:
    """An open safetensors file, whose header follows from its members. It stays readable after a writer removes it."""

    def __init__(self, folder: Path, name: str, members: Mapping[str, Spec]) -> None:
        if not _NAME.fullmatch(name):
            raise ValueError(f"it names the file {name!r}")
        self.path, self.members, self._lock = folder / name, members, threading.Lock()
        entries, self._starts, size = {}, {}, 0
        for member, spec in sorted(members.items(), key=lambda item: (-item[1].dtype.itemsize, item[0])):
            self._starts[member], size = size, size + spec.nbytes
            offsets = [self._starts[member], size]
            entries[member] = {"dtype": _SAFETENSORS[spec.dtype.name], "shape": spec.shape, "data_offsets": offsets}
        text = json.dumps(entries, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        self._data = 8 + len(text)
        try:
            self._file = self.path.open("rb", buffering=0)
        except FileNotFoundError:
            raise _damaged(self.path, "it is missing") from None
        weakref.finalize(self, self._file.close)
        if self._file.read(self._data) != struct.pack("<Q", len(text)) + text:
            raise _damaged(self.path, "its header has changed")
        if (found := self._file.seek(0, 2)) != self._data + size:
            raise _damaged(self.path, f"it has {found} bytes, not {self._data + size}")

    def read(self, member: str, first: int, rows: int) -> bytes:
        spec = self.members[member]
        row_bytes = spec.nbytes // spec.shape[0]
        with self._lock:
            self._file.seek(self._data + self._starts[member] + first * row_bytes)
            data = self._file.read(rows * row_bytes)
        if len(data) != rows * row_bytes:
            raise _damaged(self.path, "it has been cut short")
        return data

    def tensor(self, name: str, member: str, dtype: DType, digest: str, convert: Callable[[NDArray], NDArray]) -> Tensor:
        """Returns a member that is read a block at a time. Its last block is withheld unless the whole has the digest."""
        stored = self.members[member]
        spec, rows = Spec(dtype, stored.shape), stored.shape[0]
        step = max(CHUNK // (spec.nbytes // rows), 1)

        def read() -> Iterator[NDArray]:
            found = spec.new_digest()
            for first in range(0, rows, step):
                data = np.frombuffer(self.read(member, first, min(step, rows - first)), stored.dtype)
                with np.errstate(all="ignore"):  # damage may be anything
                    block = as_bytes(convert(data.reshape(-1, *stored.shape[1:])))
                found.update(block.data)
                if first + step >= rows and found.hexdigest() != digest:
                    raise _damaged(self.path, f"its {name} does not have the manifest's digest")
                yield block

        return Tensor(spec, read, bytes.fromhex(digest))


def _read_manifest(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        raw = file.read(MAX_MANIFEST + 1)
    if len(raw) > MAX_MANIFEST:
        raise _damaged(path, f"it is over the limit of {MAX_MANIFEST} bytes")
    try:
        envelope = json.loads(raw)
        if envelope["format"] > FORMAT:
            raise Error("INVALID", f"{path} has format {envelope['format']}, and this version reads only up to {FORMAT}")
        # No string of a manifest has white space.
        rest = "".join(raw.decode().split()).partition('"collection":')[2]
        body = rest[: json.JSONDecoder().raw_decode(rest)[1]]
        if envelope["format"] != FORMAT or hashlib.sha256(body.encode()).hexdigest() != envelope["sha256"]:
            raise _damaged(path, "its checksum is wrong")
        return dict(envelope["collection"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _damaged(path, f"it is not a manifest: {error!r}") from None


def _mask(rows: int, deleted: NDArray) -> Iterator[NDArray]:
    mask = np.ones(rows, np.uint8)
    mask[deleted] = 0
    yield mask


def _open_mask(folder: Path, rows: int, entry: Mapping[str, Any]) -> Callable[[], Tensor]:
    spec, count = Spec(np.dtype(bool), (rows,)), entry.get("rows", 0)
    if not count:
        return functools.cache(Tensor(spec, functools.partial(_mask, rows, np.zeros(0, int))).resident)
    file = _File(folder, entry["file"], {"rows": Spec(np.dtype(np.int32), (count,))})
    deleted = np.frombuffer(file.read("rows", 0, count), np.uint32)
    mask = Tensor(spec, functools.partial(_mask, rows, deleted))
    if deleted.max() >= rows or (mask := mask.resident()).digest.hex() != entry["digest"]:
        raise _damaged(file.path, "its rows do not have the manifest's digest")
    return lambda: mask


def _open_segment(folder: Path, space: Space, attributes: Mapping[str, DType], entry: Mapping[str, Any]) -> tuple[_File, Segment]:
    rows, digests, deleted = entry["rows"], entry["digests"], entry.get("deleted", {})
    if not 0 <= deleted.get("rows", 0) < rows:
        raise ValueError(f"the entry of {entry['file']} is impossible")
    columns = {f"attribute.{name}": dtype for name, dtype in attributes.items()} | (
        {"bias": FLOAT32} if space.metric == "l2" else {}
    )
    members = {"keys": Spec(np.dtype(np.int64), (rows, 2)), "vectors": Spec(space.dtype, (rows, space.width))}
    file = _File(folder, entry["file"], members | {name: Spec(dtype, (rows,)) for name, dtype in columns.items()})
    tensors = {name: file.tensor(name, name, dtype, digests[name], np.asarray) for name, dtype in columns.items()}
    tensors["matrix"] = file.tensor("matrix", "vectors", space.matrix_type, digests["matrix"], space.matrix)
    return file, Segment(rows, deleted.get("rows", 0), tensors, _open_mask(folder, rows, deleted))


def _read_rows(files: Sequence[_File], dtype: DType, nominees: Sequence[Nominee], with_vectors: bool) -> tuple[NDArray, NDArray]:
    places = [(files[segment], row) for _, segment, row in nominees]

    def check(what: str, covered: list[bytes], sums: NDArray) -> NDArray:
        rows = np.frombuffer(b"".join(covered), np.uint8).reshape(len(covered), -1)
        for wrong in np.flatnonzero(crc32c(rows) != sums):
            raise _damaged(places[wrong][0].path, f"the {what} in row {places[wrong][1]} has the wrong checksum")
        return rows

    keys = np.frombuffer(b"".join([file.read("keys", row, 1) for file, row in places]), _KEY)
    named = [file.path.name.encode() + struct.pack("<qq", row, key) for (file, row), key in zip(places, keys["id"], strict=True)]
    check("id", named, keys["id_sum"])
    if not with_vectors:
        return keys["id"], np.empty(0)
    return keys["id"], check("vector", [file.read("vectors", row, 1) for file, row in places], keys["vector_sum"]).view(dtype)


def _open(folder: Path, manifest: Mapping[str, Any]) -> State:
    entries = manifest["segments"] or []
    space = Space(
        manifest["metric"],
        manifest["width"],
        named_type(manifest["dtype"]),
        np.array(manifest.get("centre", []), FLOAT32),
        max((entry.get("max_length", 0) for entry in entries), default=0),
    )
    if space.metric not in METRICS or not 1 <= space.width <= MAX_WIDTH:
        raise ValueError(f"it has the metric {space.metric!r} and the width {space.width}")
    attributes = {name: named_type(dtype) for name, dtype in manifest["attributes"].items()}
    opened = [_open_segment(folder, space, attributes, entry) for entry in entries]
    read = functools.partial(_read_rows, [file for file, _ in opened], space.dtype)
    return State(space, attributes, [segment for _, segment in opened], read)


def load(folder: Path) -> State:
    """Opens a folder's present state. Its files are closed once nothing refers to it."""
    path = folder / "manifest.json"
    manifest = _read_manifest(path)
    while True:
        try:
            return _open(folder, manifest)
        except (ValueError, KeyError, TypeError) as error:  # another program wrote it, since the checksum finds damage
            raise _damaged(path, repr(error)) from None
        except Error:
            failed, manifest = manifest, _read_manifest(path)
            if manifest == failed:  # otherwise a writer has replaced it meanwhile, and removed its files
                raise
