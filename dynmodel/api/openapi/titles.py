"""Keeps apart the classes that generators make. They name one after a schema's title or name, less its punctuation."""

import re
from collections.abc import Mapping

from dynmodel.api.openapi.shapes import Schema


def with_distinct_titles(components: Mapping[str, Schema]) -> dict[str, Schema]:
    """`Order.form` and the choices of `Order.status` give way to entities named `OrderForm` and `OrderStatus`."""
    taken = {_letters(name) for name in components if "." not in name}

    def claim(title: str, owner: str = "") -> str:
        free, number = title, 1
        while _letters(owner + free) in taken:
            number += 1
            free = f"{title} {number}"
        taken.add(_letters(owner + free))
        return free

    titles = {name: claim(name) if "." in name else name for name in components}
    result = {}
    for name, schema in components.items():
        result[name] = schema | ({} if titles[name] == name else {"title": titles[name]})
        if properties := schema.get("properties"):
            result[name]["properties"] = {
                key: each | {"title": claim(each["title"], titles[name])} if {"enum", "title"} <= each.keys() else each
                for key, each in properties.items()
            }
    return result


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
