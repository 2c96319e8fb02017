import os
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from django.core.management import CommandError
from django.db import transaction
from tqdm import tqdm

from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.http.bodies import validated
from dynmodel.management import import_reports as reports
from dynmodel.management.installation import InstallationCommand
from dynmodel.management.reports import finding_lines, plain
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.transactions import write_transaction
from dynmodel.schema import Severity
from dynmodel.schema.findings import FindingsError, with_severity
from dynmodel.storage.state import current_state
from dynmodel.transfer.applying import OpenQuestionsError, apply_proposal
from dynmodel.transfer.cells import showable
from dynmodel.transfer.limits import check_sizes
from dynmodel.transfer.loading.bad_rows import BadRowsError
from dynmodel.transfer.loading.mapping import describe_sheets, likely_targets, open_questions, writable
from dynmodel.transfer.loading.merging import Merge
from dynmodel.transfer.options import DateOrder, DecimalMark, Options
from dynmodel.transfer.progress import Progress, Report
from dynmodel.transfer.proposing import propose, review_proposal
from dynmodel.transfer.sources import SourceFile, read_files

_UNCHANGED = "Nothing was changed. Run it again with --yes to do this."


class Command(InstallationCommand):
    help = "Proposes entities from files. With --yes, publishes them and loads the rows. Exits with 1 when refused."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="CSV, TSV, XLSX, JSON, JSON Lines, SQLite or SQL.")
        parser.add_argument("--yes", action="store_true", help="Do it. Without this, nothing is changed.")
        parser.add_argument("--date-order", choices=get_args(DateOrder), help="For dates that fit both orders.")
        parser.add_argument("--decimal-mark", choices=get_args(DecimalMark), help="For numbers such as 1,234.")
        parser.add_argument("--encoding", help="For text that is neither Unicode nor Windows-1252.")
        parser.add_argument("--no-enums", action="store_false", dest="enums", help="Keep repeated values as text.")
        parser.add_argument("--skip-bad-rows", action="store_true", help="Load the other rows, and list these.")
        parser.add_argument("--into", metavar="ENTITY", help="Load one file into an entity that exists.")
        parser.add_argument("--key", metavar="ATTRIBUTE", help="With --into: update the records that match by this.")

    def handle(self, *args: Any, files: list[str], into: str | None, key: str | None, **given: Any) -> None:
        if reconfigure := getattr(self.stdout, "reconfigure", None):
            reconfigure(encoding="utf-8")
        if key and not into:
            raise CommandError("--key needs --into.")
        try:
            options = validated(Options, {name: given[name] for name in Options.model_fields if name in given})
            if into:
                self._merge(_source_files(files), options, into, key, given["yes"], given["skip_bad_rows"])
            else:
                self._create(_source_files(files), options, given["yes"], given["skip_bad_rows"])
        except DynmodelError as error:
            raise CommandError("\n".join(map(plain, _refusal(error)))) from None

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
        with self._progress() as report:
            applied = apply_proposal(proposal, files, options, skip_bad_rows=skip, report=report)
        self._print([f"Published version {current_state().number}.", *reports.loaded_lines(applied)])

    @retry_deadlocks
    def _merge(
        self, files: list[SourceFile], options: Options, into: str, key: str | None, yes: bool, skip: bool
    ) -> None:
        current_state().entity_class(into)
        contents = read_files(files, options.encoding)
        if len(contents.tables) > 1:
            raise InvalidArgumentError(f"--into takes one table, and these are {len(contents.tables)}.")
        with self._progress() as report:
            sheet = describe_sheets(contents.tables, options, report)[0]
        with self._progress() as report, write_transaction(source="import") as write:
            entity_class, access = write.state.entity_class(into), write.access
            targets = likely_targets(sheet, writable(entity_class, access), access)
            if questions := open_questions(sheet, targets, entity_class):
                raise OpenQuestionsError(questions)
            self._print([*reports.mapping_lines(sheet, targets, entity_class), *contents.omissions])
            table = contents.tables[0]
            merge = Merge(entity_class=entity_class, access=access, table=table, sheet=sheet, targets=targets, key=key)
            merged = merge.run(write, report)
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
    if isinstance(error, FindingsError):
        return [f"{error.preamble} Nothing was changed.", *finding_lines(error.findings)]
    return [error.message + " The option is --encoding." * ("encoding" in (error.fields or ()))]
