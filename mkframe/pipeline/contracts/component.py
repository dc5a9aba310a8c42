"""A component is a small class whose fields are its options.

That one declaration gives the checks of a recipe, `mkframe list-plugins` and the keys of cached
work. A component holds nothing else: what it learns is a `State`, which the engine keeps.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from mkframe.data.census import Census
from mkframe.errors import MkframeError, did_you_mean
from mkframe.runtime.fingerprint import source_digest

type ImageSize = Annotated[int, Field(ge=32, le=2000)]

INHERITED = "<inherited>"
"""Marks the options of a component that was swapped out. Its successor keeps those that it has."""


class Options(BaseModel):
    """Typed, documented values from a recipe. The text under a field documents it."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(
                    f"There is no key '{key}'. {did_you_mean(str(key), cls.model_fields)}"
                )
        return given

    def filled(self, values: Mapping[str, Any]) -> Self:
        """A copy that has these values for the options that were not stated."""
        missing = {key: values[key] for key in values.keys() - self.model_fields_set}
        return self.model_copy(update=missing)


class Component(Options):
    name: ClassVar[str]
    """What recipes call it."""
    kind: ClassVar[str] = "component"
    exact_options: ClassVar[dict[str, Any]] = {}
    """The values that switch its approximations off, for a recipe that says `exact: true`."""

    @model_validator(mode="wrap")
    @classmethod
    def _look_up(cls, given: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        """Turn a recipe's `name` or `{use: name, ...}` into the registered component."""
        if isinstance(given, Component) or hasattr(cls, "name"):
            return validate(given)
        options = {"use": given} if isinstance(given, str) else given
        if not isinstance(options, dict) or not isinstance(options.get("use"), str):
            raise ValueError(f"Name a {cls.kind}, as `name` or as `{{use: name, option: value}}`.")
        if info.context is None:
            raise ValueError(f"Outside a recipe, pass a {cls.kind} itself, not its name.")
        try:
            found = info.context.find(cls, options["use"])
        except MkframeError as error:
            raise ValueError(str(error)) from error
        kept = {k: v for k, v in options.get(INHERITED, {}).items() if k in found.model_fields}
        own = {key: value for key, value in options.items() if key not in ("use", INHERITED)}
        return found.model_validate(kept | own, context=info.context)

    def suited(self, census: Census) -> dict[str, Any]:
        """The options that follow from the training boxes, for a recipe with `suit_data`."""
        return {}

    @model_serializer
    def as_written(self) -> dict[str, Any]:
        """The component as a recipe would state it, with every option."""
        return {"use": self.name} | {key: _plain(value) for key, value in self}

    def identity(self) -> list[Any]:
        """All that its results depend on: its options, its source, and those of its parts."""
        parts = [value.identity() for _, value in self if isinstance(value, Component)]
        return [self.model_dump(mode="json"), source_digest(type(self).__module__), parts]


def _plain(value: Any) -> Any:
    return value.as_written() if isinstance(value, Component) else value


def explain(error: ValidationError) -> str:
    """A line for each mistake, led by its dotted key."""
    lines = []
    mistakes = error.errors()
    for mistake in mistakes:
        place = mistake["loc"]
        if mistake["type"] == "too_short" and any(
            m["loc"][: len(place)] == place for m in mistakes if m is not mistake
        ):
            continue  # a list is short only because its items failed
        message = mistake["msg"].removeprefix("Value error, ").replace("tuple", "list")
        if mistake["type"] == "missing":
            message = "This key is missing."
        elif mistake["type"] != "value_error" and mistake["input"] is None:
            message += ", and none is given."
        elif mistake["type"] != "value_error":
            message += f", not {str(mistake['input'])[:60]!r}."
        key = ".".join(map(str, place))
        lines.append(f"  {key}: {message}" if key else f"  {message}")
    return "\n".join(lines)
