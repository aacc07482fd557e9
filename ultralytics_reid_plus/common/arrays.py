"""Names for the kinds of array that pass between modules, and the form that an array has in JSON."""

from __future__ import annotations

import base64
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray


class JsonArray:
    """An annotation from which pydantic learns how to read an array. Type and shape are kept exactly."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(cls.read)

    @staticmethod
    def write(array: NDArray[Any]) -> dict[str, Any]:
        return {"type": array.dtype.str, "shape": array.shape, "base64": base64.b64encode(array.tobytes()).decode()}

    @staticmethod
    def read(value: Any) -> NDArray[Any]:
        if isinstance(value, np.ndarray):
            return value
        try:
            return np.frombuffer(base64.b64decode(value["base64"]), value["type"]).reshape(value["shape"])
        except (KeyError, TypeError) as error:
            raise ValueError("this is not an array") from error


Floats: TypeAlias = Annotated[NDArray[np.floating[Any]], JsonArray]
Ints: TypeAlias = Annotated[NDArray[np.integer[Any]], JsonArray]
Bools: TypeAlias = Annotated[NDArray[np.bool_], JsonArray]
Pixels: TypeAlias = Annotated[NDArray[Any], JsonArray]
Records: TypeAlias = Any  # a structured array, or one of its records, whose fields compiled code reads as attributes
