"""Describes what programs rely on, as subjects that each have a list of traits."""

import importlib
import inspect
import json
import re
import subprocess
import sys

from tests.release.pinned import HERE
from tests.support.daemon import WAIT_S_MAX
from tests.support.server import environment

# They are in the signatures for fairdraw's own use, and no page names them.
PRIVATE_PARAMETERS = {"caller", "settings", "size", "progress", "on_progress", "stop", "observer", "source"}
METHODS = ("GET", "POST", "PUT", "DELETE")


def describe_api(document):
    """Routes, parameters, fields and statuses. Words, defaults, bounds and schemas' names bind no client."""
    found = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            found[route] = [f"answers {status}" for status in operation["responses"]]
            for parameter in operation.get("parameters", []):
                name = f"{route} {parameter['in']} {parameter['name']}"
                found |= _fields(document, name, parameter["schema"], sent=True)
                if parameter.get("required"):
                    found[name].append("required")
                # A parameter is left out, never null, however its schema is written.
                found[name] = [trait for trait in found[name] if trait != "takes null"]
            if body := _json_object(document, operation.get("requestBody", {})):
                found |= _fields(document, f"{route} body", body, sent=True)
            for status, response in operation["responses"].items():
                if status.startswith("2") and (answer := _json_object(document, response)):
                    found |= _fields(document, f"{route} answer", answer, sent=False)
                if problem := response.get("content", {}).get("application/problem+json"):
                    found |= _fields(document, "problem", problem["schema"], sent=False)
    return found


def _json_object(document, message):
    for media_type, content in message.get("content", {}).items():
        schema = content.get("schema", {})
        if media_type.endswith("json") and any("properties" in each for each in _choices(document, schema)):
            return schema
    return None


def _choices(document, schema):
    """The plain schemas that a reference or a union stands for."""
    if "$ref" in schema:
        return _choices(document, document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if members := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        return [choice for member in members for choice in _choices(document, member)]
    return [schema]


def _fields(document, name, schema, sent):
    found = {name: []}
    for choice in _choices(document, schema):
        values = choice.get("enum", [choice["const"]] if "const" in choice else [])
        found[name] += [f"{'takes' if sent else 'may be'} {kind}" for kind in _types(choice, values)]
        found[name] += [f"value {json.dumps(value)}" for value in values if value is not None]
        if sent and values:
            found[name].append("only listed values")
        inner = {f"{name}.{field}": each for field, each in choice.get("properties", {}).items()}
        inner[f"{name}[]"] = choice.get("items")
        inner[f"{name}.*"] = choice.get("additionalProperties")
        for inner_name, each in inner.items():
            if isinstance(each, dict):
                for subject, traits in _fields(document, inner_name, each, sent).items():
                    found.setdefault(subject, []).extend(traits)
        for field in choice.get("required", []):
            found[f"{name}.{field}"].append("required" if sent else "always there")
    return found


def _types(schema, values):
    if "type" not in schema:
        names = {str: "string", int: "integer", bool: "boolean", type(None): "null"}
        return [names[type(value)] for value in values]
    return [schema["type"]] if isinstance(schema["type"], str) else schema["type"]


def describe_pages(client, paths):
    """The methods that each path takes. A path that exists refuses any other with 405, and one that is gone 404."""
    found = {}
    for path in paths:
        url = re.sub(r"\{\w+\}", "x", path)
        if client.request("TRACE", url).status_code == 405:
            found[path] = [method for method in METHODS if client.request(method, url).status_code != 405]
    return found


def describe_metrics(page):
    found = {}
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", page, re.MULTILINE):
        found[name] = [kind]
    for name, labels in re.findall(r"^(\w+)(\S*) ", page, re.MULTILINE):
        found.setdefault(name, []).extend(f"label {label}" for label in re.findall(r'(\w+)="', labels))
    return found


def read_commands(folder):
    """Each command's help, and the variables that are read."""
    output = subprocess.check_output(
        [sys.executable, "-P", HERE / "read_commands.py"],
        cwd=folder,
        env=environment(f"sqlite:///{folder / 'commands.db'}"),
        timeout=2 * WAIT_S_MAX,
    )
    return json.loads(output)


def describe_commands(pages):
    found = {}
    for command, page in pages.items():
        found[command] = []
        position = 0
        for panel, rows in re.findall(r"╭─ (\w+) .*?\n(.*?)╰", page, re.DOTALL):
            for row in re.findall(r"^│ (?:\*  |   )?([-A-Z].*?) *│$", rows, re.MULTILINE):
                words = row.partition("  ")[0].split()
                if panel == "Arguments":
                    position += 1
                    found[f"{command} argument {position}"] = _notes(row)
                for flag in (word for word in words if word.startswith("-")):
                    found[f"{command} {flag}"] = _notes(row) + _flag_form(panel, row)
    return found


def _flag_form(panel, row):
    if panel == "Commands":
        return []
    value = re.match(r"(?:-\S+ )+([A-Z_]+)(\.\.\.)?(?: |$)", row)
    if value is None:
        return ["switch"]
    return ["takes a value", "repeats"] if value[2] else ["takes a value"]


def _notes(row):
    traits = ["required"] if "[required]" in row else []
    for kind, text in re.findall(r"\[(choices|default|env var): (.*?)\]", row):
        if kind == "choices":
            traits += ["only listed values", *(f"value {choice}" for choice in text.split(", "))]
        else:
            traits.append(f"{kind} {text}")
    return traits


def describe_settings(variables):
    return {name: [] for name in variables}


def describe_library(app, names):
    """A name is `module:name`, or `app.` and a call on an open `Fairdraw`. One that is gone is left out."""
    found = {}
    for name in names:
        try:
            target = _resolve(app, name)
        except (ImportError, AttributeError):
            continue
        found |= describe_callable(name, target)
    return found


def _resolve(app, name):
    if ":" in name:
        module, _, attribute = name.partition(":")
        return getattr(importlib.import_module(module), attribute)
    target = app
    for part in name.split(".")[1:]:
        target = getattr(target, part)
    return target


def describe_callable(name, target):
    if inspect.isclass(target) and issubclass(target, Exception):
        bases = [f"is a {base.__name__}" for base in target.__mro__[1:]]
        return {name: [f"reason {target.reason}", f"status {target.status}", *bases]}
    parameters = inspect.signature(target).parameters.values()
    if inspect.isclass(target) and not hasattr(target, "close"):  # a result, which programs only read
        return {name: [f"field {parameter.name}" for parameter in parameters]}
    found = {name: []}
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.name in PRIVATE_PARAMETERS and parameter.default is not parameter.empty:
            continue
        need = "required" if parameter.default is parameter.empty else f"default {parameter.default!r}"
        if parameter.kind is parameter.POSITIONAL_ONLY:
            found[f"{name} argument {position}"] = [need]
        elif parameter.kind is parameter.KEYWORD_ONLY:
            found[f"{name} {parameter.name}"] = [need, "by name"]
        else:
            found[f"{name} {parameter.name}"] = [need, "by name", f"position {position}"]
    return found
