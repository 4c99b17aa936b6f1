"""Copying plugins between calls and processes, those from a notebook cell included."""

import io
import marshal
import pickle
import types
from typing import Any

import cloudpickle

from harness.errors import InputError


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle would drop the file name, without which a traceback shows no source.
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pickled(value: Any) -> bytes:
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{type(value).__name__} cannot be copied ({error}). Keep only picklable values on "
            "`self`, and open files or locks where they are used."
        ) from error
    return stream.getvalue()
