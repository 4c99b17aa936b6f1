"""The JSON Schema of protocols, for editors. `python -m` this module to print it."""

import json
from typing import Any

from harness.protocol.schema import Protocol

_ENTRIES = ("PluginEntry", "MetricEntry", "MethodEntry")


def json_schema() -> str:
    schema = Protocol.model_json_schema()
    definitions = schema["$defs"]
    for model in (schema, *definitions.values()):
        model["properties"] = {k: _one_or_more(v) for k, v in model["properties"].items()}
    for name in _ENTRIES:
        definitions[name]["properties"]["name"] = {"type": "string"}
        definitions[name] = {"anyOf": [{"type": "string"}, definitions[name]]}
    schema["required"].remove("metrics")  # The system suggests them.
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | schema, indent=1) + "\n"


def _one_or_more(schema: dict[str, Any]) -> dict[str, Any]:
    """Wherever a list is expected, a single item may stand alone."""
    schema = {key: value for key, value in schema.items() if key != "title"}
    if isinstance(values := schema.get("additionalProperties"), dict):
        return schema | {"additionalProperties": _one_or_more(values)}
    if schema.get("type") != "array":
        return schema
    notes = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    item = _one_or_more(schema["items"])
    return notes | {"anyOf": [schema | {"items": item}, item]}


if __name__ == "__main__":
    print(json_schema(), end="")
