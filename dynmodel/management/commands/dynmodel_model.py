import shlex
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.core.management import CommandError
from tqdm import tqdm

from dynmodel.errors import DynmodelError, InvalidArgumentError, NotFoundError, StaleBaselineError
from dynmodel.management.files import read_text_file
from dynmodel.management.installation import InstallationCommand, database_name
from dynmodel.management.interrupts import cancelling_on_ctrl_c
from dynmodel.management.reports import finding_lines, review_lines, version_line
from dynmodel.publishing import (
    ConfirmationRequiredError,
    Publication,
    RetiredData,
    list_retired,
    publish,
    purge,
    restore,
)
from dynmodel.publishing.consent import Confirmation, accepted_rows, format_confirmation, parse_confirmation
from dynmodel.review import review
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import Finding, ModelInvalidError, Severity, Snapshot, diff, write_yaml
from dynmodel.schema.findings import FindingsError, with_severity
from dynmodel.schema.names import listed, quote
from dynmodel.storage.migration.progress import PublishProgress, listening
from dynmodel.storage.models import Version
from dynmodel.storage.state import ModelState, current_state, get_version

REFUSED, NEEDS_CONFIRMATION = 1, 3


class Command(InstallationCommand):
    help = (
        "Works on the model from a shell or a pipeline. Exits with 1 when refused, and 3 when confirmation is needed."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("export", help="Prints the live model.")
        actions.add_parser("versions", help="Lists the versions, newest first.")
        reviewing = actions.add_parser("review", help="Says what publishing a file would do.")
        publishing = actions.add_parser("publish", help="Publishes a file.")
        restoring = actions.add_parser("restore", help="Publishes an earlier version again, with its data.")
        purging = actions.add_parser("purge", help="Lists the retired data, and with --confirm drops it for good.")
        for each in (reviewing, publishing):
            each.add_argument("file", help="A YAML file, or - for standard input.")
        for each in (publishing, restoring, purging):
            consent = each.add_mutually_exclusive_group()
            consent.add_argument("--confirm", action="store_true", help="Accept what it does to data and access.")
            consent.add_argument(
                "--accept",
                action="append",
                default=[],
                type=parse_confirmation,
                metavar="ID=ROWS",
                help="Accept one effect, on that many records at most. It may be repeated.",
            )
        reviewing.add_argument("--json", action="store_true")
        publishing.add_argument("--expect", metavar="PREVIOUS_FILE", help="Refuse unless this file is the live model.")
        restoring.add_argument("target", metavar="ID", help="A version's id or number.")
        purging.add_argument("ids", nargs="*", metavar="ID", help="Only these items of the list.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        # The output is UTF-8 whatever the locale, since it goes into files that are read back as that.
        if reconfigure := getattr(self.stdout, "reconfigure", None):
            reconfigure(encoding="utf-8")
        self.stderr.write(f"Database: {database_name()}", style_func=str)
        try:
            with cancelling_on_ctrl_c():
                getattr(self, f"do_{action}")(current_state(), **options)
        except FindingsError as error:
            self.stderr.write("\n".join(finding_lines(error.findings)), style_func=str)
            if isinstance(error, ConfirmationRequiredError):
                way_on = _way_to_accept(error.findings, options.get("accept", ()))
                message = f"{error.preamble} Nothing was changed. Run it again with --confirm.{way_on}"
                raise CommandError(message, returncode=NEEDS_CONFIRMATION) from None
            raise CommandError(f"{error.preamble} Nothing was changed.", returncode=REFUSED) from None
        except DynmodelError as error:
            raise CommandError(error.message, returncode=REFUSED) from None

    def do_export(self, state: ModelState, **options: Any) -> None:
        self.stdout.write(write_yaml(state.document), ending="")

    def do_versions(self, state: ModelState, **options: Any) -> None:
        self._print(map(version_line, Version.objects.defer("document").iterator()))

    def do_review(self, state: ModelState, *, file: str, json: bool, **options: Any) -> None:
        with self._showing_progress():
            result = review(_snapshot(file, state))
        self._print([result.model_dump_json(indent=2)] if json else review_lines(result))
        if not result.valid:
            first = next(finding_lines(result.findings))
            raise CommandError(f"The model cannot be published. The first {first}", returncode=REFUSED)
        if questions := with_severity(result.findings, Severity.CONFIRM):
            message = f"Publishing this will need --confirm.{_way_to_accept(questions)}"
            raise CommandError(message, returncode=NEEDS_CONFIRMATION)

    def do_publish(self, state: ModelState, *, file: str, confirm: bool, expect: str | None, **options: Any) -> None:
        if expect is not None:
            try:
                differences = diff(read_snapshot(_snapshot(expect, state), state).document, state.document)
            except ModelInvalidError as error:
                raise InvalidArgumentError(f"{expect} cannot be read. {error.message}") from None
            if differences:
                changes = listed([change.message for change in differences])
                raise StaleBaselineError(
                    f"The live model is not {expect}, so nothing was changed. It differs:\n{changes}"
                )
        with self._showing_progress():
            publication = publish(_snapshot(file, state), confirm=confirm or options["accept"])
        self._report(publication)

    def do_restore(self, state: ModelState, *, target: str, confirm: bool, **options: Any) -> None:
        with self._showing_progress():
            publication = restore(
                _version_id(target), baseline_version_id=state.version_id, confirm=confirm or options["accept"]
            )
        self._report(publication)

    def do_purge(self, state: ModelState, *, ids: list[str], confirm: bool, **options: Any) -> None:
        accept = options["accept"]
        if accept and ids and set(ids) != accepted_rows(accept).keys():
            raise InvalidArgumentError("--accept names the items to purge, so give no other ids beside it.")
        if confirm or accept:
            self._print([f"Purged: {each.message}" for each in purge(accept or ids or True)] or ["Nothing is retired."])
            return
        retired = [each for each in list_retired() if each.id in ids or not ids]
        self._print([f"{each.id}  {each.message}" for each in retired] or ["Nothing is retired."])
        if retired:
            message = (
                f"A purge cannot be undone. Nothing was dropped. Run it again with --confirm.{_way_to_accept(retired)}"
            )
            raise CommandError(message, returncode=NEEDS_CONFIRMATION)

    @contextmanager
    def _showing_progress(self) -> Iterator[None]:
        """Only on a terminal, and only once the work has taken a second."""
        options: dict[str, Any] = {"bar_format": "{l_bar}{bar}| {elapsed}", "miniters": 0, "leave": False}
        with tqdm(file=self.stderr._out, total=100, disable=None, delay=1, **options) as bar:

            def show(progress: PublishProgress) -> None:
                bar.set_description(f"{progress.stage.title()} {progress.subject}".strip(), refresh=False)
                bar.update(round((progress.fraction or 0) * 100) - bar.n)

            with listening(show):
                yield

    def _report(self, publication: Publication) -> None:
        if not publication.changed or publication.version_id is None:
            self._print(["The model is already like that. Nothing was changed."])
            return
        version = get_version(publication.version_id)
        changes = (f"- {change['message']}" for change in version.changes)
        self._print([f"Published version {version.number}, {version.id}", *changes])

    def _print(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.stdout.write(line)


def _way_to_accept(shown: Iterable[Finding | RetiredData], accepted: Iterable[str | Confirmation] = ()) -> str:
    """All the options that the next run needs. A refusal lists only what `accepted` does not cover."""
    texts = dict(
        (each, each) if isinstance(each, str) else (each.id, format_confirmation(each.id, each.rows))
        for each in (*accepted, *shown)
    )
    options = " ".join(f"--accept {shlex.quote(text)}" for text in texts.values())
    return f"\nTo accept no more than you were shown, use this instead: {options}"


def _version_id(text: str) -> UUID:
    if text.isascii() and text.isdigit() and len(text) < 10:
        if found := Version.objects.filter(number=int(text)).values_list("id", flat=True).first():
            return found
        raise NotFoundError(f"There is no version {text}.")
    try:
        return UUID(text)
    except ValueError:
        raise InvalidArgumentError(f"{quote(text)} is neither the id nor the number of a version.") from None


def _snapshot(file: str, state: ModelState) -> Snapshot:
    text = read_text_file(file)
    if not text.strip():
        # A failed step of a pipeline leaves such a file, which would remove every entity.
        raise InvalidArgumentError(f"{file} is empty. For a model with nothing in it, write `entities: []`.")
    return Snapshot(baseline_version_id=state.version_id, candidate_yaml=text)
