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
    "Page, or records in one write": "dynmodel.http.paging MAX_SIZE",
    'Rows in one paste, one "Edit selected" or one press of a button': "dynmodel.admin.cells.requests MAX_ROWS",
    "Records that a pasted name is compared with, unless it matches one exactly": (
        "dynmodel.admin.cells.link_names MAX_CANDIDATES"
    ),
    "`Idempotency-Key`": "dynmodel.records.idempotency.keys MAX_KEY_LENGTH KEY_LIFETIME_HOURS",
    "Parameters of a list of records": "dynmodel.records.filters MAX_FILTERS",
    "Words in a search of records": "dynmodel.storage.text.matching MAX_SEARCH_WORDS",
    "Search across entities": "dynmodel.admin.home.search MAX_TEXT_LENGTH MAX_RECORDS MAX_ENTITIES MAX_SECONDS",
    "Board": "dynmodel.admin.boards.columns dynmodel.records.boards:MAX_COLUMNS CARDS_PER_STEP MAX_CARDS",
    "Records that start on the days of a calendar's page, and that last into them": (
        "dynmodel.records.calendars MAX_EVENTS"
    ),
    "Reports on the home page": "dynmodel.admin.home.page MAX_HOME_REPORTS",
    "Whole days in one `in` filter": "dynmodel.records.days MAX_DAYS",
    "Filter of a list in the admin": (
        "dynmodel.admin.listing.address MAX_FORMULAS dynmodel.admin.listing.filtering.paths:MAX_PATH_LINKS"
    ),
    "Records that a picker sorts by name, on SQLite": "dynmodel.records.picking MAX_SORTED_CHOICES",
    "Values in a filter beside a list": (
        "dynmodel.admin.listing.side_filters MAX_FILTER_CHOICES dynmodel.records.choices:MAX_SAMPLED_RECORDS"
    ),
    "One user's own views of a list": (
        "dynmodel.admin.listing.saved.screens MAX_VIEWS dynmodel.storage.personal_views:MAX_LABEL_LENGTH"
    ),
    "`expand`": "dynmodel.records.querying.selection MAX_EXPANDED_LINKS MAX_EXPAND_DEPTH MAX_EXPANDED_RECORDS",
    "Summary": (
        "dynmodel.schema.formulas.summaries MAX_BY MAX_VALUES MAX_AGGREGATES "
        "dynmodel.records.querying.summaries:MAX_GROUPS"
    ),
    "Formula in a request, beside the limits of any formula": (
        "dynmodel.schema.formulas.queries MAX_PRODUCTS MAX_TEXT_GROWTH"
    ),
    "Operations in one request or plan": "dynmodel.schema.operations MAX_OPERATIONS",
    "One query of a read, exports aside": "dynmodel.conf DEFAULT_READ_TIMEOUT_SECONDS",
    "Wait for a lock": "dynmodel.storage.locks LOCK_TIMEOUT_SECONDS",
    "Ended jobs that are listed": "dynmodel.publishing.noticeboard MAX_ENDED_JOBS",
    "Failed sign-ins, for one username and address": "dynmodel.http.limits MAX_SIGN_IN_FAILURES LOCKOUT_MINUTES",
    "Name of a token, and its days if it expires": "dynmodel.tokens.store MAX_TOKEN_NAME_LENGTH MAX_TOKEN_DAYS",
    "Time between checks of an open stream's access": "dynmodel.http.revocation RECHECK_SECONDS",
    "Document": "dynmodel.schema.yaml_tree MAX_BYTES MAX_NODES MAX_DEPTH",
    "Items in one of its lists": "dynmodel.schema.yaml_tree MAX_ITEMS",
    "Values that its aliases stand for": "dynmodel.schema.yaml_tree MAX_ALIASED_NODES",
    "Entities, and enumerations": "dynmodel.schema.validation MAX_ENTITIES",
    "Attributes of an entity": "dynmodel.schema.validation MAX_ATTRIBUTES dynmodel.review.tables:MAX_COLUMNS",
    "Rules, and `unique` entries, of an entity": (
        "dynmodel.schema.validation MAX_CONSTRAINTS entities.MAX_UNIQUE_ATTRIBUTES"
    ),
    "Saved views of an entity": "dynmodel.schema.validation.views MAX_SAVED_VIEWS",
    "Reports": "dynmodel.schema.validation.reports MAX_REPORTS MAX_BY MAX_VALUES",
    "Unit": "dynmodel.schema.validation.attributes MAX_UNIT_LENGTH",
    "Automations of an entity": "dynmodel.schema.validation.automations MAX_AUTOMATIONS MAX_STEPS",
    "Automations that follow from one": "dynmodel.records.automations.running MAX_DEPTH MAX_FOLLOWERS",
    "Attempts at once for one webhook, agent or mail server": "agent.automations.outbox MAX_PARALLEL_PER_RECEIVER",
    "Wait for a webhook's answer": "agent.automations.sending.webhooks TIMEOUT_SECONDS",
    "Subject of an automation's email": "agent.automations.sending.emails MAX_SUBJECT_LENGTH",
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
    "Image": "dynmodel.storage.images.decoding MAX_PIXELS MAX_JPEG_PIXELS MAX_SIDE MAX_JPEG_SCANS",
    "List under a record's form": (
        "dynmodel.admin.related.lists PAGE_SIZE dynmodel.records.referrers:MAX_SORTED "
        "dynmodel.admin.related.screens:MAX_DRAWN_LISTS"
    ),
    "Links in one `many`": "dynmodel.schema.values MAX_LINKS",
    "Records edited inline in one form": "dynmodel.admin.inlines MAX_INLINE_RECORDS",
    "Attempts of a write that deadlocks": "dynmodel.records.rules.retries MAX_ATTEMPTS",
    "One import": "dynmodel.transfer.limits MAX_IMPORT_BYTES MAX_FILES",
    "Imported table": "dynmodel.transfer.limits MAX_COLUMNS MAX_CELL_CHARACTERS",
    "Imported workbook": "dynmodel.transfer.limits MAX_UNPACKED_BYTES MAX_SHEET_CELLS MAX_SHEET_LINKS",
    "Imported SQL": "dynmodel.transfer.limits MAX_SQL_BYTES",
    "Exported workbook": "dynmodel.transfer.exporting.workbook MAX_RECORDS MAX_CHARACTERS",
    "Message": "agent.service MAX_MESSAGE_LENGTH",
    "Sample records in one publish": "dynmodel.schema.sample_records.tables MAX_SAMPLE_RECORDS MAX_SAMPLE_CHARACTERS",
    "Earlier snapshots sent with a message": "agent.service MAX_EDITOR_HISTORY",
    "Answer from the records": (
        "dynmodel.schema.record_queries MAX_COLUMNS MAX_ORDERING agent.builder.planners.interface:MAX_TITLE_LENGTH "
        "MAX_ROWS dynmodel.records.reports.answers:MAX_TEXT_LENGTH"
    ),
    "Search of conversations": "history.queries MAX_SEARCH_LENGTH",
    "Values that an enumeration takes from the rows": ("dynmodel.schema.operations.enumerating MAX_VALUES_FROM_ROWS"),
    "Results in one answer": "agent.mcp.answers MAX_ANSWER_CHARACTERS MAX_VALUE_CHARACTERS",
    "Proposed draft, as JSON with every key written out": "agent.builder.proposals MAX_PROPOSAL_BYTES",
    "Wait for its run": "agent.mcp.tools.modelling MAX_WAIT_SECONDS",
    "Argument, result or stored value": "agent.graph.encoding MAX_VALUE_BYTES MAX_DEPTH",
    "Key in a store": "agent.graph.stores.base MAX_KEY_BYTES",
    "Metadata of a run": "agent.graph.engine.starting MAX_METADATA_KEYS MAX_TAG_LENGTH",
    "Emits of one node": "agent.graph.node MAX_EMITS",
    "Nested subagents": "agent.graph.subagents MAX_DEPTH",
    "Records that one run of an experiment writes": "dynmodel.records.sandbox MAX_RECORDS",
    "Workers lost by one node": "agent.graph.engine.recovery MAX_CRASHES",
    "Nodes at work in one worker": "agent.graph.worker MAX_PARALLEL_NODES MAX_PARALLEL_NODES",
    "Examples in a dataset": "agent.experiments.values MAX_EXAMPLES",
    "Experiment": "agent.experiments.values MAX_TRIALS MAX_VARIANTS MAX_EVALUATORS MAX_PARALLELISM",
    "Steps of an evaluation": "agent.evaluation.stepping MAX_STEPS",
    "Request to the rubric judge": "agent.judges.rubric MAX_RUBRIC_LENGTH MAX_PART_LENGTH",
    "Rating of a run": "agent.evaluation.ratings MAX_LABEL_LENGTH MAX_COMMENT_LENGTH",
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
