import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from django.core.management import CommandError
from django.db import transaction
from tqdm import tqdm

from dynmodel.errors import DynmodelError, InvalidArgumentError, StaleBaselineError
from dynmodel.http.bodies import validated
from dynmodel.management import import_reports as reports
from dynmodel.management.installation import InstallationCommand
from dynmodel.management.interrupts import cancelling_on_ctrl_c
from dynmodel.management.reports import finding_lines, plain
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.transactions import write_transaction
from dynmodel.schema import Severity
from dynmodel.schema.findings import FindingsError, with_severity
from dynmodel.storage.state import current_state
from dynmodel.transfer.applying import OpenQuestionsError, TablesLeftOutError, apply_proposal
from dynmodel.transfer.cells import showable
from dynmodel.transfer.importing_into import choose_table
from dynmodel.transfer.jobs import import_job
from dynmodel.transfer.limits import check_sizes
from dynmodel.transfer.loading.bad_rows import BadRowsError
from dynmodel.transfer.loading.mapping import describe_sheets, likely_key, likely_targets, open_questions, writable
from dynmodel.transfer.loading.merging import Merge
from dynmodel.transfer.options import DateOrder, DecimalMark, Layout, Options
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.proposing import propose, review_proposal
from dynmodel.transfer.sources import SourceFile, read_files

_UNCHANGED = "Nothing was changed. Run it again with --yes to do this."
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in (*Layout.model_fields, "sheet")} | {"types": "--type"}


class Command(InstallationCommand):
    help = "Proposes entities from files. With --yes, publishes them and loads the rows. Exits with 1 when refused."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="CSV, TSV, XLSX, JSON, JSON Lines, SQLite or SQL.")
        parser.add_argument("--yes", action="store_true", help="Do it. Without this, nothing is changed.")
        parser.add_argument("--date-order", choices=get_args(DateOrder), help="For dates that fit both orders.")
        parser.add_argument("--decimal-mark", choices=get_args(DecimalMark), help="For numbers such as 1,234.")
        parser.add_argument("--encoding", help="For text that is not Unicode, such as cp1251.")
        parser.add_argument("--delimiter", metavar="D", help="One character, or tab, space or none.")
        parser.add_argument("--header-row", type=int, metavar="N", help="Counted from 1. With 0 there is none.")
        parser.add_argument("--last-row", type=int, metavar="N", help="Leave out the rows below it.")
        parser.add_argument(
            "--type",
            action="append",
            type=_column_type,
            default=[],
            dest="types",
            metavar="COLUMN=TYPE",
            help="Give a column its type. Name it by its header, or the third as #3. May be repeated.",
        )
        parser.add_argument(
            "--confirm", action="store_true", help="Accept that a table which cannot be read is left out."
        )
        parser.add_argument("--no-enums", action="store_false", dest="enums", help="Keep repeated values as text.")
        parser.add_argument("--skip-bad-rows", action="store_true", help="Load the other rows, and list these.")
        parser.add_argument("--fire-automations", action="store_true", help="Let each row set its automations off.")
        parser.add_argument("--into", metavar="ENTITY", help="Load one file into an entity that exists.")
        parser.add_argument("--key", metavar="ATTRIBUTE", help="With --into: update the records that match by this.")
        parser.add_argument("--sheet", metavar="NAME", help="With --into: which sheet or table, if there are several.")

    def handle(self, *args: Any, files: list[str], into: str | None, key: str | None, **given: Any) -> None:
        if reconfigure := getattr(self.stdout, "reconfigure", None):
            reconfigure(encoding="utf-8")
        self._fires = given["fire_automations"]
        self._sheet, self._confirms, given["types"] = given["sheet"], given["confirm"], dict(given["types"])
        if (key or self._sheet) and not into:
            raise CommandError(f"{'--key' if key else '--sheet'} needs --into.")
        if given["types"] and into:
            raise CommandError("--type is for new entities. With --into, each attribute has its type already.")
        try:
            options = validated(Options, {name: given[name] for name in Options.model_fields if name in given})
            with cancelling_on_ctrl_c():
                if into:
                    self._merge(_source_files(files), options, into, key, given["yes"], given["skip_bad_rows"])
                else:
                    self._create(_source_files(files), options, given["yes"], given["skip_bad_rows"])
        except DynmodelError as error:
            raise CommandError("\n".join(map(plain, ["The import was refused.", *_refusal(error)]))) from None

    def _create(self, files: list[SourceFile], options: Options, yes: bool, skip: bool) -> None:
        with self._progress() as report:
            proposal = propose(files, options, report=report)
        if proposal.questions:
            raise OpenQuestionsError(proposal.questions)
        self._print(reports.proposal_lines(proposal))
        if not yes:
            if errors := with_severity(review_proposal(proposal).findings, Severity.ERROR):
                raise CommandError("\n".join(finding_lines(errors)))
            self._print([_UNCHANGED])
            return
        accepted = [each.id for each in proposal.findings if self._confirms]
        with self._progress() as report:
            applied = apply_proposal(
                proposal,
                files,
                options,
                confirm=accepted,
                skip_bad_rows=skip,
                fire_automations=self._fires,
                report=report,
            )
        self._print([f"Published version {current_state().number}.", *reports.loaded_lines(applied)])

    @retry_deadlocks
    def _merge(
        self, files: list[SourceFile], options: Options, into: str, key: str | None, yes: bool, skip: bool
    ) -> None:
        entity = current_state().entity_class(into)
        contents = read_files(files, options)
        if len(files) > 1 and not self._sheet:
            raise InvalidArgumentError(f"--into takes one table, and these are {len(contents.tables)}.")
        table = choose_table(contents.tables, self._sheet)
        with self._progress() as report:
            sheet = describe_sheets([table], options, report)[0]
        with (
            self._progress() as report,
            import_job(None, entity, is_preview=not yes),
            write_transaction(source="import") as write,
        ):
            entity_class, access = write.state.entity_class(into), write.access
            targets = likely_targets(sheet, writable(entity_class, access), access)
            if questions := open_questions(sheet, targets, entity_class):
                raise OpenQuestionsError(questions)
            self._print([*reports.mapping_lines(sheet, targets, entity_class), *contents.omissions])
            if not key and (suggested := likely_key(sheet, targets, entity_class, access)):
                self._print([f"Every row is added. To update the records that exist, add --key {suggested}."])
            merge = Merge(entity_class=entity_class, access=access, table=table, sheet=sheet, targets=targets, key=key)
            merged = merge.run(write, report, fire_automations=self._fires)
            if merged.bad_rows.count and not skip:
                raise BadRowsError(merged.bad_rows)
            transaction.set_rollback(not yes)
        self._print([*reports.merged_lines(merged), *([] if yes else [_UNCHANGED])])

    @contextmanager
    def _progress(self) -> Iterator[Report]:
        """Shows only on a terminal, and only once the work has taken a second."""
        with tqdm(file=self.stderr._out, disable=None, delay=1, unit=" rows", unit_scale=True, leave=False) as bar:

            def report(progress: Progress) -> None:
                bar.total = progress.total
                bar.set_description(plain(f"{progress.stage.title()} {progress.source}"), refresh=False)
                bar.update(progress.done - bar.n)

            yield report

    def _print(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.stdout.write(plain(line))


def _column_type(text: str) -> tuple[str, str]:
    column, _, type_name = text.rpartition("=")
    if not column:
        raise ArgumentTypeError("Expected COLUMN=TYPE, such as price=decimal.")
    return column, type_name


def _source_files(names: list[str]) -> list[SourceFile]:
    paths = list(map(Path, names))
    for path in paths:
        if not path.is_file() or not os.access(path, os.R_OK):
            raise InvalidArgumentError(f"{path} is not a file that can be read.")
    check_sizes([path.stat().st_size for path in paths])
    return [SourceFile(showable(path.name), path) for path in paths]


def _refusal(error: DynmodelError) -> list[str]:
    if isinstance(error, OpenQuestionsError):
        return [
            f"{each.message} Run it again with --{each.option.replace('_', '-')} {' or '.join(each.choices)}."
            for each in error.questions
        ]
    if isinstance(error, BadRowsError):
        lines = reports.bad_row_lines(error.cells, error.count)
        return [error.summary, *lines, "Correct them, or run it again with --skip-bad-rows."]
    if isinstance(error, TablesLeftOutError):
        return [error.preamble, *(each.message for each in error.findings), "Run it again with --confirm."]
    if isinstance(error, StaleBaselineError):
        return ["The model changed while the files were being read, so nothing was imported. Run it again."]
    if isinstance(error, FindingsError):
        return [f"{error.preamble} Nothing was changed.", *finding_lines(error.findings)]
    flags = (_FLAGS[name] for name in error.fields or () if name in _FLAGS)
    return [" ".join([error.message, *(f"The option is {flag}." for flag in flags)])]
