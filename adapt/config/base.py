"""The base of every group of parameters: strict about keys, and clear about mistakes."""

import reprlib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ValidationError, model_validator

from adapt.utils.names import suggestion
from serve.errors import ParameterError

_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring = 1, 100


class Settings(BaseModel, frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True):
    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # A YAML heading with nothing under it.
            return {}
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, Mapping) else ():
            if key not in keys:
                choices = cls._in_groups(str(key)) or keys
                hint = suggestion(str(key), choices) if choices else "There are none to set."
                raise ValueError(f"{key!r} is not a parameter. {hint}")
        return values

    @classmethod
    def _in_groups(cls, key: str) -> list[str]:
        """The full names of `key` in the groups under this one: `query.audit` for `audit`."""
        return [
            f"{name}.{key}"
            for name, field in cls.model_fields.items()
            if key in getattr(field.annotation, "model_fields", ())
        ]

    @classmethod
    def parse(cls, values: Any, origin: str) -> Self:
        """`values`, checked. `origin` says where the user wrote them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ParameterError(f"{origin}: " + "; ".join(map(_describe, error.errors()))) from None


def _describe(fault: Any) -> str:
    # Where a value may have several types, pydantic adds the one that it tried.
    key = ".".join(str(part) for part in fault["loc"] if str(part).isidentifier() and part != "str")
    given = _SHORT.repr(fault["input"])
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        message = "this is missing"
    elif fault["input"] is None:
        message = "this needs a value"
    elif fault["type"] == "model_type":
        message = f"expected a group of keys and values, not {given}"
    else:
        message = f"{fault['msg']}, not {given}"
    return f"{key}: {message}" if key else message
