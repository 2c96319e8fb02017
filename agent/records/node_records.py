"""What `node.records(entity)` returns."""

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from django.db.models import QuerySet

from agent.graph.models import RunOrigin
from agent.graph.replay.journal import Journal
from agent.records.calls import Call
from agent.records.erasure import hold_off_erasure
from agent.records.needs import unmet_needs
from agent.records.origins import origin
from agent.records.sandboxes import kept_upload
from dynmodel.errors import NotFoundError
from dynmodel.http.paging import Page
from dynmodel.records import Records
from dynmodel.records.queries import is_record_id, no_such_record
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.state import current_state

Json = dict[str, Any]
Id = int | str


class NodeRecords:
    """Each method takes and returns what that of `Records` does. A replay gets the same answer, or the same refusal."""

    def __init__(self, entity: str, journal: Journal) -> None:
        self.entity, self._journal = entity, journal
        self.change_set: str | None = None
        self.etag: str | None = None

    def query(self, /, **parameters: Any) -> Page[Json]:
        return Page(**self._read("query", None, **parameters))

    def get(self, id: Id, **options: Any) -> Any:
        return self._read("get", id, id, **options)

    def summarise(self, /, *args: Any, **parameters: Any) -> Page[Json]:
        return Page(**self._read("summarise", None, *args, **parameters))

    def history(self, id: Id, **paging: Any) -> Page[Json]:
        return Page(**self._read("history", id, id, **paging))

    def buttons(self, ids: Sequence[Id]) -> dict[int, list[str]]:
        return {int(key): names for key, names in self._read("buttons", None, ids).items()}

    def open_file(self, id: Id, attribute: str, name: str | None = None) -> IO[bytes]:
        """A replay opens the same upload, which stays for as long as the record's history has it."""

        def locate(records: Records) -> str:
            with records.open_file(id, attribute, name) as file:
                return str(Path(file.name).resolve().relative_to(uploads_folder().resolve()))

        path: str = self._call("open_file", id, False, locate, [attribute, name])
        if sandbox_id := self._journal.task.run.sandbox_id:
            content = self._journal.attempt.exclusively(lambda: kept_upload(sandbox_id, path))
            if content is not None:
                return BytesIO(content)
        try:
            return (uploads_folder() / path).open("rb")
        except FileNotFoundError:
            raise NotFoundError(f"The file that {self.entity} {id} had is gone.") from None

    def create(self, values: Any, **options: Any) -> Any:
        return self._write("create", None, values, **options)

    def update(self, id: Id, values: Mapping[str, Any], **options: Any) -> Any:
        return self._write("update", id, id, values, **options)

    def update_many(self, items: Sequence[Mapping[str, Any]], **options: Any) -> Any:
        return self._write("update_many", None, items, **options)

    def upsert(self, items: Sequence[Mapping[str, Any]], **options: Any) -> Any:
        return self._write("upsert", None, items, **options)

    def delete(self, id: Id, **options: Any) -> None:
        self._write("delete", id, id, **options)

    def delete_many(self, ids: Sequence[Id], **options: Any) -> None:
        self._write("delete_many", None, ids, **options)

    def press(self, id: Id, name: str, **options: Any) -> Any:
        return self._write("press", id, id, name, **options)

    def erase(self, id: Id, **options: Any) -> Any:
        return self._write("erase", None, id, **options)

    def undo(self, change_set: UUID | str, **options: Any) -> Any:
        return self._write("undo", None, change_set, **options)

    def _read(self, method: str, id: Id | None, /, *args: Any, **options: Any) -> Any:
        return self._call(method, id, False, lambda door: getattr(door, method)(*args, **options), [args, options])

    def _write(self, method: str, id: Id | None, /, *args: Any, **options: Any) -> Any:
        return self._call(method, id, True, lambda door: getattr(door, method)(*args, **options), [args, options])

    def _call(self, method: str, id: Id | None, writes: bool, perform: Callable[[Records], Any], given: Any) -> Any:
        outcome = Call(self._journal, self.entity, method, id, writes, perform).make(given)
        self.change_set, self.etag = outcome["change_set"] or self.change_set, outcome["etag"] or self.etag
        return outcome["value"]


class EntityRecords:
    """The runtime's `RecordSource`."""

    def open(self, entity: str, journal: Journal | None) -> NodeRecords | Records:
        return NodeRecords(entity, journal) if journal else Records(entity)

    def origin_of(self, entity: str, id: Id) -> str:
        entity_class = current_state().entity_class(entity)
        if not is_record_id(str(id)):
            raise no_such_record(entity_class, id)
        return origin(entity_class.entity.uid, int(id))

    def hold_off_erasure(self) -> None:
        hold_off_erasure()

    def hidden_among(self, user: Any, origins: QuerySet[RunOrigin]) -> QuerySet[RunOrigin]:
        return unmet_needs(user, origins)
