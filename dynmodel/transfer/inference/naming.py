"""Valid names for whatever people call their files, columns and values."""

from collections.abc import Iterable
from itertools import count

from dynmodel.schema.names import first_free, name_problem, pascal_case, snake_case

_MAX_LENGTH = 60


class Names:
    """Hands out names that differ from each other, and from `taken`, in more than case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def entity(self, phrase: str) -> str:
        base = entity_name(phrase)
        candidates = (f"{base}{number if number > 1 else ''}" for number in count(1))
        return self._take(next(name for name in candidates if name.lower() not in self._taken))

    def attribute(self, phrase: str, position: int = 0) -> str:
        name = snake_case(phrase[:500])[:_MAX_LENGTH].rstrip("_")
        if not name[:1].isalpha():
            name = f"column_{name or position + 1}"
        return self._take("source_id" if name == "id" else name)

    def value(self, text: str) -> str:
        """A text that is a valid name stays as it is, so that the API gives back what the file had."""
        name = snake_case(text)[:_MAX_LENGTH].rstrip("_") if name_problem(text) else text
        return self._take(name if name[:1].isalpha() else f"value_{name}".rstrip("_"))

    def _take(self, base: str) -> str:
        name = first_free(base, lambda candidate: candidate.lower() in self._taken)
        self._taken.add(name.lower())
        return name


def entity_name(phrase: str) -> str:
    name = pascal_case(phrase[:500])[:_MAX_LENGTH]
    return name if name[:1].isalpha() else f"Table{name}"
