"""Gives a uid to every element that lacks one, in the same way on every installation."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import count
from typing import Any

from dynmodel.schema.document import Document, Element

_CHILDREN = {"enumerations": "values", "entities": "attributes"}


def assign_uids(
    document: Document, baseline: Document, used: Iterable[str] = (), *, are_new: bool = False, salt: str = ""
) -> Document:
    """An element takes the uid that its name has in `baseline`, or else one derived from its parent and name.

    A derived uid is never one in `used`, so a new element cannot inherit the values of a retired one.
    With `are_new`, the elements that lack a uid were just created, so one with a name from `baseline` replaces its
    namesake and starts empty. With a `salt`, no element that is made elsewhere gets the same uid.
    """
    claimed = document.uids()
    spent = {*used, *baseline.uids()}

    def fill(owner: Any, before: Any, key: str, parent_uid: str) -> Any:
        earlier: tuple[Element, ...] = getattr(before, key, ())
        uid_by_name = {element.name: element.uid for element in earlier}
        by_uid = {element.uid: element for element in earlier}
        filled = []
        for element in getattr(owner, key):
            if not element.uid:
                uid = uid_by_name.get(element.name)
                if not uid or uid in claimed or are_new:
                    suffix = _replacement_suffix(uid) if uid and uid not in claimed else ""
                    candidates = (each + suffix for each in _derived(salt + parent_uid, element.name))
                    uid = next(new for new in candidates if new not in claimed and new not in spent)
                claimed.add(uid)
                element = element.model_copy(update={"uid": uid})
            if key in _CHILDREN:
                element = fill(element, by_uid.get(element.uid), _CHILDREN[key], element.uid)
            filled.append(element)
        return owner.model_copy(update={key: tuple(filled)})

    for key in _CHILDREN:
        document = fill(document, baseline, key, key)
    return document


def is_replacement(uid: str, replaced_uid: str) -> bool:
    """Whether `uid` was given out to replace that element, as opposed to coming from another installation."""
    return uid.endswith(_replacement_suffix(replaced_uid))


def _replacement_suffix(replaced_uid: str) -> str:
    # The proof is part of the uid so that it travels with the text, through a rebase or a file in git.
    return "-" + sha256(replaced_uid.encode()).hexdigest()[:6]


def _derived(parent_uid: str, name: str) -> Iterator[str]:
    # Stored documents and files in users' repositories depend on this recipe. It must never change.
    return (sha256(f"{parent_uid}/{name}/{attempt}".encode()).hexdigest()[:10] for attempt in count())
