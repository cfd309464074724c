"""What every table of settings has in common."""

import hashlib
import json
from typing import Annotated, Any, Literal, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

# Twelve digits make 0.1 + 0.2 the same setting as 0.3, and adding zero makes -0.0 the same as 0.0.
Real = Annotated[float, Field(strict=True), AfterValidator(lambda x: float(f"{x:.12g}") + 0.0)]
Whole = Annotated[int, Field(strict=True)]


class Section(BaseModel):
    """A table of the scenario file: immutable, and strict about its keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        choice = get_origin(cls.model_fields[str(info.field_name)].annotation) is Literal
        return value.lower() if choice and isinstance(value, str) else value


def optional(default: Any, **rules: Any) -> Any:
    """A key that is left out of files and identities while it has its default."""
    return Field(default, exclude_if=lambda value: value == default, **rules)


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
