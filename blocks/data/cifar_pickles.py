"""Reads CIFAR-10's Python version. Its pickles are only scanned for bytes and numbers: nothing in them is run."""

import pickletools

import numpy as np

_NUMBERS = {"BININT", "BININT1", "BININT2"}
_IMAGE_BYTES = 3 * 32 * 32


def as_records(pickle: bytes) -> bytes:
    """The batch as the binary version has it: each label, then its image. Raises ValueError for anything else."""
    labels: list[int] = []
    arrays, key, by_column = [], "", False
    for opcode, value, _ in pickletools.genops(pickle):
        if isinstance(value, str | bytes):
            content = value.encode("latin-1") if isinstance(value, str) else value
            if len(content) >= _IMAGE_BYTES:
                arrays.append(
                    np.frombuffer(content, np.uint8).reshape(-1, _IMAGE_BYTES, order="F" if by_column else "C")
                )
            elif content not in (b"latin1", b"_codecs encode"):  # How Python 3 writes bytes for Python 2.
                key = content.decode("latin-1")
        elif opcode.name in ("NEWTRUE", "NEWFALSE"):  # NumPy states the order just before the values.
            by_column = opcode.name == "NEWTRUE"
        elif opcode.name in _NUMBERS and key == "labels" and isinstance(value, int):
            labels.append(value)
    if len(arrays) != 1 or len(arrays[0]) != len(labels) or not set(labels) <= set(range(10)):
        raise ValueError("it is not a batch of images with their labels")
    return np.column_stack([np.array(labels, np.uint8), arrays[0]]).tobytes()
