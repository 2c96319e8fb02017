"""Sends an admin form back as a browser would, with some inputs changed."""

from copy import deepcopy
from html.parser import HTMLParser

from django.test import Client

from tests.support.threads import race


class _Inputs(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open, self.options = {}, None, {}

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        name, kind = attributes.get("name"), attributes.get("type")
        if kind == "radio":
            self.options.setdefault(name, []).append(attributes["value"])
        if tag in ("select", "textarea"):
            self.open = tag, name
            self.values[name] = []
        elif tag == "option" and "selected" in attributes:
            self.values[self.open[1]].append(attributes["value"])
        elif (
            tag == "input" and name and (kind not in ("submit", "file", "checkbox", "radio") or "checked" in attributes)
        ):
            self.values[name] = [attributes.get("value") or ("on" if kind == "checkbox" else "")]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = [data.removeprefix("\n")]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


class Form:
    def __init__(self, client, path, response=None):
        self.client, self.path = client, path
        self.response = response or client.get(f"/admin/{path}")
        self.saved, self.text = self.response.status_code == 302, self.response.text
        assert self.saved or self.response.status_code == 200
        parser = _Inputs()
        parser.feed(self.text)
        self.inputs = {name: values for name, values in parser.values.items() if "__prefix__" not in name}
        #: The values of each group of radio buttons.
        self.options = parser.options
        self.inline = next((name.partition("-")[0] for name in self.inputs if name.endswith("-TOTAL_FORMS")), None)

    def send(self, inline=(), **typed):
        """`inline` holds the inputs of the first inline, under names such as `0-quantity`."""
        typed |= {f"{self.inline}-{name}": value for name, value in dict(inline).items()}
        return Form(self.client, self.path, self.client.post(f"/admin/{self.path}", {**self.inputs, **typed}))

    def choose(self, whose, **typed):
        """Sends the form again, with every conflict decided for `mine` or `theirs`."""
        assert self.options, "The form shows no conflict."
        return self.send(**{name: each[whose == "theirs"] for name, each in self.options.items()}, **typed)


def double_click(form, **typed):
    """Sends the form twice at once, neither request seeing the other's cookies. Returns the pages that they lead to."""

    def click():
        client = Client()
        client.cookies = deepcopy(form.client.cookies)
        response = client.post(f"/admin/{form.path}", {**form.inputs, **typed}, follow=True)
        assert response.status_code == 200, response.text
        return response

    pages = race(click, click)
    for page in pages:
        if isinstance(page, Exception):
            raise page
    return pages
