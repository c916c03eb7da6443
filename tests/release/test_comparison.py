"""The comparison fails for what goes or changes, and passes for what is added."""

import copy
import io
from types import SimpleNamespace
from typing import Literal

import pytest
from cyclopts import App
from rich.console import Console

from tests.release import interfaces
from tests.release.comparison import breaks, differences

TEXT = {"type": "string"}
ROUTE = "paths|/keys|post"
BODY = "components|schemas|Body"
KEY = "components|schemas|Key"


def as_json(name):
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}


DOCUMENT = {
    "paths": {
        "/keys": {
            "post": {
                "parameters": [
                    {"in": "query", "name": "after", "schema": {"type": "string", "default": None}}
                ],
                "requestBody": as_json("Body"),
                "responses": {"200": as_json("Key"), "409": {}},
            }
        }
    },
    "components": {
        "schemas": {
            "Body": {
                "type": "object",
                "properties": {
                    "role": {"enum": ["admin", "read"]},
                    "name": {"anyOf": [TEXT, {"type": "null"}]},
                },
                "required": ["role"],
            },
            "Key": {
                "type": "object",
                "properties": {"id": TEXT, "sets": {"type": "array", "items": TEXT}},
                "required": ["id"],
            },
        }
    },
}


def api_breaks(changes):
    """Each change sets the member at a path, or with None removes it."""
    document = copy.deepcopy(DOCUMENT)
    for path, value in changes.items():
        *parents, last = path.split("|")
        holder = document
        for name in parents:
            holder = holder[name]
        holder[last] = value
        if value is None:
            del holder[last]
    return breaks(interfaces.describe_api(DOCUMENT), interfaces.describe_api(document))


def parameters(*more, **after):
    return {f"{ROUTE}|parameters": [{"in": "query", "name": "after", "schema": TEXT, **after}, *more]}


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"paths|/keys": None}, "POST /keys: is gone"),
        ({f"{ROUTE}|responses|409": None}, "POST /keys: lost 'answers 409'"),
        (parameters(name="from"), "POST /keys query after: is gone"),
        (parameters(required=True), "POST /keys query after: gained 'required'"),
        (parameters(schema={"enum": ["a"]}), "POST /keys query after: gained 'only listed values'"),
        (
            parameters({"in": "header", "name": "Shop", "schema": TEXT, "required": True}),
            "POST /keys header Shop: is new and required",
        ),
        ({f"{BODY}|properties|name": None}, "POST /keys body.name: is gone"),
        ({f"{BODY}|properties|name": TEXT}, "POST /keys body.name: lost 'takes null'"),
        ({f"{BODY}|properties|role|enum": ["admin"]}, "POST /keys body.role: lost 'value \"read\"'"),
        ({f"{BODY}|required": ["role", "name"]}, "POST /keys body.name: gained 'required'"),
        (
            {f"{BODY}|properties|shop": TEXT, f"{BODY}|required": ["role", "shop"]},
            "POST /keys body.shop: is new and required",
        ),
        ({f"{KEY}|required": []}, "POST /keys answer.id: lost 'always there'"),
        (
            {f"{KEY}|properties|id": {"type": ["string", "null"]}},
            "POST /keys answer.id: gained 'may be null'",
        ),
        (
            {f"{KEY}|properties|sets|items": {"type": "integer"}},
            "POST /keys answer.sets[]: gained 'may be integer'",
        ),
    ],
)
def test_a_route_that_goes_or_changes_is_a_break(changes, found):
    assert found in api_breaks(changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"paths|/staff": DOCUMENT["paths"]["/keys"]},
        {f"{ROUTE}|responses|429": {}, f"{ROUTE}|summary": "Other words"},
        parameters({"in": "query", "name": "size", "schema": TEXT}),
        {f"{BODY}|properties|role|enum": ["admin", "read", "support"]},
        {f"{BODY}|properties|role": TEXT},
        {f"{BODY}|properties|scope": {"type": "object", "properties": {"id": TEXT}, "required": ["id"]}},
        {f"{BODY}|required": []},
        {f"{KEY}|properties|expires": TEXT, f"{KEY}|required": ["id", "sets", "expires"]},
        {"components|schemas|Renamed": DOCUMENT["components"]["schemas"]["Key"], KEY: None}
        | {f"{ROUTE}|responses|200": as_json("Renamed")},
    ],
)
def test_an_addition_to_the_routes_is_no_break(changes):
    assert api_breaks(changes) == []


def first(id: str, /, name: str = "", *, format: Literal["csv", "xlsx"] = "csv"): ...
def grown(
    id: str, /, name: str = "", *, format: Literal["csv", "xlsx", "pdf"] = "csv", yes: bool = False
): ...
def renamed(id: str, /, name: str = "", *, kind: Literal["csv", "xlsx"] = "csv"): ...
def other_default(id: str, /, name: str = "", *, format: Literal["csv", "xlsx"] = "xlsx"): ...
def needs_flag(id: str, /, name: str = "", *, format: Literal["csv", "xlsx"] = "csv", shop: str): ...
def needs_argument(id: str, shop: str, /, name: str = "", *, format: Literal["csv", "xlsx"] = "csv"): ...
def fewer_choices(id: str, /, name: str = "", *, format: Literal["csv"] = "csv"): ...
def reordered(id: str, /, size: int = 0, name: str = "", *, format: Literal["csv", "xlsx"] = "csv"): ...


def as_command(function):
    output = io.StringIO()
    app = App(name="fairdraw", console=Console(file=output, width=400))
    app.command(function, name="export")
    app.help_print(["export"])
    return interfaces.describe_commands({"fairdraw export": output.getvalue()})


def as_call(function):
    return interfaces.describe_library(SimpleNamespace(export=function), ["app.export"])


@pytest.mark.parametrize("describe", [as_command, as_call])
def test_commands_and_calls_may_grow_but_not_change(describe):
    released = describe(first)
    assert breaks(released, describe(grown)) == []
    for changed in (renamed, other_default, needs_flag, needs_argument):
        assert breaks(released, describe(changed)), changed.__name__


def test_a_lost_choice_a_moved_parameter_and_a_lost_import_are_breaks():
    assert breaks(as_command(first), as_command(fewer_choices)) == [
        "fairdraw export --format: lost 'value xlsx'"
    ]
    assert breaks(as_call(first), as_call(reordered)) == ["app.export name: lost 'position 2'"]
    moved = "fairdraw.nowhere:read_file"
    assert breaks({moved: []}, interfaces.describe_library(None, [moved])) == [f"{moved}: is gone"]


def test_metrics_may_grow_but_keep_their_names_types_and_labels():
    page = '# TYPE draws gauge\ndraws{campaign="a"} 1\n'

    def metric_breaks(today):
        return breaks(interfaces.describe_metrics(page), interfaces.describe_metrics(today))

    assert metric_breaks(page + "# TYPE up gauge\nup 1\n") == []
    assert metric_breaks(page.replace("draws", "plays")) == ["draws: is gone"]
    assert metric_breaks(page.replace("gauge", "counter")) == ["draws: lost 'gauge'"]
    assert metric_breaks(page.replace("campaign", "id")) == ["draws: lost 'label campaign'"]


def test_an_answer_may_gain_members_and_nothing_else():
    answer = {"id": "a.1", "wins": [{"restocked": False}]}
    assert differences(answer, {"id": "a.1", "wins": [{"restocked": False, "claim": None}], "more": 1}) == []
    assert differences(answer, {"wins": answer["wins"]}) == ["answer.id: is gone"]
    assert differences(answer, answer | {"wins": [{"restocked": 0}]}) == [
        "answer.wins[0].restocked: was False, is 0"
    ]
    assert differences(answer, answer | {"wins": []})
