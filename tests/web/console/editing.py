"""The editor's page with no browser: its fields as a browser would send them."""

import html
import re
from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.fields = {}
        self.radios = []
        self._open = None
        self.feed(re.sub(r"<template.*?</template>", "", text, flags=re.S))

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        kind = has.get("type")
        if tag in ("select", "textarea") and "name" in has:
            self._open = (tag, has["name"])
        elif tag == "option" and self._open and ("selected" in has or self._open[1] not in self.fields):
            self.fields[self._open[1]] = has["value"]
        elif tag == "input" and "name" in has:
            if kind == "radio" and has["name"] not in self.radios:
                self.radios.append(has["name"])
            if kind not in ("checkbox", "radio") or "checked" in has:
                self.fields[has["name"]] = has.get("value", "on")

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.fields[self._open[1]] = re.sub(r"\r?\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def _words(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()


class Editor:
    """One person's tab."""

    def __init__(self, client, campaign=None, query=""):
        self._client = client
        self._path = f"/console/campaigns/{campaign}/edit" if campaign else "/console/new-campaign"
        self._take(client.get(self._path + query))

    def _take(self, response):
        self.status = response.status_code
        self.text = response.text
        found = _Fields(self.text)
        self.fields = found.fields
        self.clashes = found.radios
        self.fields.pop("once", None)  # so that the page is the answer itself
        return self

    def type(self, values):
        self.fields |= values
        return self

    def remove(self, row):
        self.fields = {name: text for name, text in self.fields.items() if not name.startswith(row)}
        return self

    def _press(self, **button):
        return self._take(self._client.post(self._path, data=self.fields | button))

    def preview(self):
        return self._press(players="10")

    def switch(self):
        return self._press(switch="1")

    def apply(self):
        return self._press(players="10", apply=self.seal)

    @property
    def seal(self):
        found = re.search(r'name="apply" value="(\w+)"', self.text)
        return found and found[1]

    def _items(self, pattern):
        found = re.search(pattern + r"(.*?)</ul>", self.text, re.S)
        return [_words(each) for each in re.findall(r"<li>(.*?)</li>", found[1], re.S)] if found else []

    @property
    def changes(self):
        assert 'id="difference"' in self.text, self.faults
        return self._items('<ul class="changes')

    @property
    def faults(self):
        return self._items('id="faults"')

    @property
    def marked(self):
        """The fields, rows and lists that show a fault."""
        return set(re.findall(r'id="at-([^"]+)"', self.text))

    @property
    def questions(self):
        return [
            " ".join(_words(each).split())
            for each in re.findall(r'class="clash">(.*?)</fieldset>', self.text, re.S)
        ]
