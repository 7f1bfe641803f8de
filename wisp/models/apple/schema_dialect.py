"""Translate JSON Schema into the dialect of Apple's framework, which wants named definitions and ordered properties."""

from wisp.base.wire import Json

_KEPT = ("type", "description", "enum", "minimum", "maximum", "minItems", "maxItems", "pattern")


def for_apple(schema: Json) -> Json:
    """Translate a schema. Limits that the framework lacks, such as `maxLength`, are left to the check of the reply."""
    definitions: Json = {}

    def translate(node: Json, title: str) -> Json:
        """Translate one node. Apple wants a `title` on each object and choice, and the order of the keys."""
        if "$ref" in node:
            return {"$ref": node["$ref"].replace("#/definitions/", "#/$defs/")}
        if choices := node.get("anyOf") or node.get("oneOf"):
            return {"title": title, "anyOf": [nested(choice, f"{title}{n}") for n, choice in enumerate(choices, 1)]}
        values = [node["const"]] if "const" in node else node.get("enum")
        if values and all(isinstance(value, str) for value in values):
            return {"type": "string", "title": title, "enum": values}
        result = {key: node[key] for key in _KEPT if key in node}
        if "items" in node:
            result["items"] = nested(node["items"], f"{title}Item")
        if node.get("type") == "object" or "properties" in node:
            properties = node.get("properties", {})
            result |= {
                "type": "object",
                "title": title,
                "properties": {name: nested(part, f"{title}_{name}") for name, part in properties.items()},
                "x-order": list(properties),
                "required": node.get("required", []),
                "additionalProperties": False,
            }
        return result

    def nested(node: Json, title: str) -> Json:
        translated = translate(node, title)
        if "properties" not in translated and "anyOf" not in translated:
            return translated
        definitions[title] = translated
        return {"$ref": f"#/$defs/{title}"}

    for name, node in (schema.get("$defs") or schema.get("definitions") or {}).items():
        definitions[name] = translate(node, name)
    root = translate(schema, "Reply")
    if definitions:
        root["$defs"] = definitions
    return root
