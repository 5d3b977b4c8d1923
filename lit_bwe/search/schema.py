"""Checks a sweep file's sections with pydantic, and tells a mistake in one line."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from lit_bwe.errors import UserError, unknown


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise UserError(f"must be a mapping of {', '.join(cls.model_fields)}, not {given!r}")
        for key in given.keys() - cls.model_fields.keys():
            raise unknown("key", str(key), cls.model_fields)
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def parse(cls, given: Any, path: Path) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as errors:
            error = errors.errors()[0]
        keys: list[object] = [path]
        for key in error["loc"]:  # which also names the members of a union
            if isinstance(given, dict) and (key in given or error["type"] == "missing"):
                keys, given = [*keys, key], given.get(key)
        expected = f"{error['msg'].replace('Input should', 'must')}, not {error['input']!r}"
        problem = "is missing" if error["type"] == "missing" else error.get("ctx", {}).get("error", expected)
        raise UserError(": ".join(map(str, [*keys, problem])))
