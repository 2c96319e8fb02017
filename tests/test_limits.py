"""`docs/limits.md` has the numbers that the code has."""

import re
from pathlib import Path
from pkgutil import resolve_name

#: For each row, the module and then the constants behind its numbers, in their order. A colon names another module.
SOURCES = {
    "Body, not counting files": "dynmodel.http.limits MAX_BODY_BYTES",
    "Address and headers together, under `dynmodel serve`": "dynmodel.http.limits MAX_HEAD_BYTES MAX_HEADERS",
    "Digits of a whole number in JSON": "dynmodel.schema.parsing MAX_JSON_DIGITS",
    "Wait of a form that is sent again for its first sending": "dynmodel.admin.receipts WAIT_SECONDS",
    "Wait of a chosen file, or of a form for its sign-in or its deleted record": "dynmodel.admin.receipts KEPT_DAYS",
    "Age of a form whose input is kept when its sign-in has ended": "dynmodel.admin.kept_input OWNER_DAYS",
    "Days of history": "dynmodel.schema.document MAX_KEEP_DAYS",
    "JSON, in a body or a `json` attribute": "dynmodel.schema.parsing MAX_JSON_DEPTH",
    "Form": "dynmodel.http.limits MAX_FORM_FIELDS",
    "Page, or records in one `POST`": "dynmodel.http.paging MAX_SIZE",
    "Parameters of a list of records": "dynmodel.records.filters MAX_FILTERS",
    "Words in a search of records": "dynmodel.records.search MAX_SEARCH_WORDS",
    "Operations in one request or plan": "dynmodel.schema.operations MAX_OPERATIONS",
    "One query of a read, exports aside": "dynmodel.conf DEFAULT_READ_TIMEOUT_SECONDS",
    "Wait for a lock": "dynmodel.storage.locks LOCK_TIMEOUT_SECONDS",
    "Failed sign-ins, for one username and address": "dynmodel.http.limits MAX_SIGN_IN_FAILURES LOCKOUT_MINUTES",
    "Time between checks of an open stream's access": "dynmodel.http.revocation RECHECK_SECONDS",
    "Document": "dynmodel.schema.yaml_tree MAX_BYTES MAX_NODES MAX_DEPTH",
    "Items in one of its lists": "dynmodel.schema.yaml_tree MAX_ITEMS",
    "Values that its aliases stand for": "dynmodel.schema.yaml_tree MAX_ALIASED_NODES",
    "Entities, and enumerations": "dynmodel.schema.validation MAX_ENTITIES",
    "Attributes of an entity": "dynmodel.schema.validation MAX_ATTRIBUTES dynmodel.review.tables:MAX_COLUMNS",
    "Rules, and `unique` entries, of an entity": (
        "dynmodel.schema.validation MAX_CONSTRAINTS entities.MAX_UNIQUE_ATTRIBUTES"
    ),
    "Values of an enumeration": "dynmodel.schema.validation MAX_ENUM_VALUES",
    "Name": "dynmodel.schema names.MAX_NAME_LENGTH validation.entities.MAX_GROUP_NAME_LENGTH",
    "Pattern": "dynmodel.schema.values MAX_PATTERN_LENGTH",
    "Formula": "dynmodel.schema.formulas.syntax MAX_LENGTH",
    "Formula, with those that it uses": (
        "dynmodel.schema.formulas.checking MAX_DEPTH MAX_PARTS MAX_INPUTS MAX_HOPS MAX_NESTED_ROLLUPS"
    ),
    "One count": "dynmodel.review.access.counting MAX_PASSES MAX_RECORD_CHECKS MAX_USERS",
    "Entities whose members are listed": "dynmodel.review.access.effects MAX_ENTITIES MAX_LINES",
    "Unique or indexed text": "dynmodel.schema.values MAX_INDEXED_BYTES",
    "File": "dynmodel.storage.files MAX_FILE_BYTES MAX_NAME_BYTES",
    "Links in one `many`": "dynmodel.schema.values MAX_LINKS",
    "Records edited inline in one form": "dynmodel.admin.inlines MAX_INLINE_RECORDS",
    "Attempts of a write that deadlocks": "dynmodel.records.rules.retries MAX_ATTEMPTS",
    "One import": "dynmodel.transfer.limits MAX_IMPORT_BYTES MAX_FILES",
    "Imported table": "dynmodel.transfer.limits MAX_COLUMNS MAX_CELL_CHARACTERS",
    "Imported workbook": "dynmodel.transfer.limits MAX_UNPACKED_BYTES MAX_SHEET_CELLS",
    "Imported SQL": "dynmodel.transfer.limits MAX_SQL_BYTES",
    "Exported workbook": "dynmodel.transfer.exporting.workbook MAX_RECORDS MAX_CHARACTERS",
    "Message": "agent.service MAX_MESSAGE_LENGTH",
    "Search of conversations": "history.queries MAX_SEARCH_LENGTH",
    "Values that `change … to list` takes from the rows": (
        "agent.builder.planners.commands.interpreter MAX_VALUES_FROM_ROWS"
    ),
    "Argument, result or stored value": "agent.graph.encoding MAX_VALUE_BYTES MAX_DEPTH",
    "Key in a store": "agent.graph.stores.base MAX_KEY_BYTES",
    "Metadata of a run": "agent.graph.engine.starting MAX_METADATA_KEYS MAX_TAG_LENGTH",
    "Emits of one node": "agent.graph.node MAX_EMITS",
    "Nested subagents": "agent.graph.subagents MAX_DEPTH",
    "Workers lost by one node": "agent.graph.engine.recovery MAX_CRASHES",
    "Nodes at work in one worker": "agent.graph.worker MAX_PARALLEL_NODES MAX_PARALLEL_NODES",
    "Steps of an evaluation": "agent.evaluation.stepping MAX_STEPS",
}
#: Set by a database, by Daphne or by Python.
NOT_OURS = {
    "Websocket message from a client",
    "Decimal",
    "Record on PostgreSQL",
}


def numbers(text):
    found = re.findall(r"(\d+(?:,\d{3})*)( MB)?", text)
    return [int(digits.replace(",", "")) * (10**6 if unit else 1) for digits, unit in found]


def constants(module, *names):
    return [resolve_name(name if ":" in name else f"{module}:{name}") for name in names]


def test_each_stated_limit_is_the_codes():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text(encoding="utf-8")
    _, *rows = re.findall(r"^\|[^|]*\| (.+) \| (.+) \|$", page, re.MULTILINE)
    stated = {what: numbers(limit) for what, limit in rows if what not in NOT_OURS}
    assert stated == {what: constants(*source.split()) for what, source in SOURCES.items()}
