"""Finds where a document breaks a JSON Schema. No `$ref` is ever fetched."""

import functools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import jsonschema
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from spanfill.engine.errors import SchemaError, SkipCause, Unchecked
from spanfill.engine.repairs.schema.values import Tree, ValuePath

_LONGEST_MESSAGE = 200


@dataclass(frozen=True)
class Violation:
    path: ValuePath  # for "required" and "additionalProperties", of the member itself
    keyword: str
    message: str = field(compare=False)
    schema: dict[str, Any] = field(compare=False)  # the one that holds the keyword


def checked_validator(schema: Any) -> Validator:
    """Raises InputError if `schema` is not a JSON Schema."""
    if not isinstance(schema, dict | bool):
        raise SchemaError(f"a JSON Schema is an object, not {type(schema).__name__}")
    return _validator(json.dumps(schema, default=str))


@functools.lru_cache(maxsize=8)
def _validator(source: str) -> Validator:
    schema = json.loads(source)
    try:
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        if kind is jsonschema.Draft202012Validator and not kind(kind.META_SCHEMA).is_valid(schema):
            older = jsonschema.Draft7Validator
            kind = older if "$schema" not in schema and older(older.META_SCHEMA).is_valid(schema) else kind
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise SchemaError(f"the schema is not valid at {error.json_path}: {error.message}") from None
    except (TypeError, AttributeError, RecursionError) as error:
        raise SchemaError(f"the schema is not valid: {error}") from None
    kind = jsonschema.validators.extend(kind, {"multipleOf": _multiple_of})
    validator: Validator = kind(schema, registry=Registry())  # an empty registry retrieves nothing
    return validator


def _multiple_of(
    validator: Validator, step: float, value: Any, _: object
) -> Iterator[jsonschema.ValidationError]:
    """In decimal, as written. With floats, 19.99 is no multiple of 0.01, and 10**400 overflows."""
    if not validator.is_type(value, "number"):
        return
    if any(isinstance(number, float) and not math.isfinite(number) for number in (value, step)):
        raise OverflowError
    if Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value!r} is not a multiple of {step}")


def violations(validator: Validator, tree: Tree) -> list[Violation]:
    found: list[Violation] = []
    try:
        for number, document in enumerate(tree.documents):
            found += _of_errors(validator.iter_errors(document), number)
    except Unresolvable as error:
        raise SchemaError(
            f"the schema refers to {error.ref}, which is not in it; references are never fetched, "
            "so copy that schema into `$defs`"
        ) from None
    except ArithmeticError:
        raise Unchecked(SkipCause.OVER_LIMIT, "a number is infinite, NaN or too large to divide") from None
    except re.error as error:
        raise SchemaError(f"Python cannot read the schema's pattern {error.pattern!r}: {error}") from None
    known = (v for v in found if not any(v.path[:n] in tree.unknown for n in range(1, len(v.path) + 1)))
    return list(dict.fromkeys(known))


def _of_errors(errors: Iterable[jsonschema.ValidationError], number: int) -> Iterator[Violation]:
    for error in errors:
        path: ValuePath = (number, *error.absolute_path)
        keyword = str(error.validator)
        schema: dict[str, Any] = error.schema if isinstance(error.schema, dict) else {}
        instance: Any = error.instance
        if error.context:
            branches = defaultdict(list)
            for inner in error.context:
                branches[next(iter(inner.relative_schema_path), 0)].append(inner)
            yield from _of_errors(min(branches.values(), key=_distance), number)
        elif keyword == "required" and isinstance(schema["required"], list):
            for name in schema["required"]:
                if name not in instance:
                    yield Violation((*path, name), keyword, f"the member {name!r} is missing", schema)
        elif keyword == "additionalProperties":
            patterns = schema.get("patternProperties", {})
            for name in instance:
                if name not in schema.get("properties", {}) and not any(re.search(p, name) for p in patterns):
                    yield Violation((*path, name), keyword, f"the member {name!r} is not allowed", schema)
        else:
            said = error.message
            message = said if len(said) < _LONGEST_MESSAGE else f"{said[:60]} … {said[-120:]}"
            yield Violation(path, keyword, message, schema)


def _distance(errors: list[jsonschema.ValidationError]) -> int:
    """How far a value is from an `anyOf` branch, by chosen weights. A wrong type or tag weighs most."""

    def weight(error: jsonschema.ValidationError) -> int:
        if error.validator == "type" and not error.relative_path:
            return 200 if error.validator_value == "null" else 100
        return 10 if error.validator in ("const", "enum") else 1

    return sum(map(weight, errors))
