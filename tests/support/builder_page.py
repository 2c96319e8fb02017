"""The builder page, as a person works it."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


class BuilderPage:
    def __init__(self, page):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("dialog", self._answer)

    def _answer(self, dialog):
        if dialog.type == "alert":
            self.errors.append("A script in some text has run.")
        dialog.accept()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def sign_in(self, server, username):
        self.page.goto(server.url)
        self.fill(Username=username, Password=server.password).press("Log in")
        expect(self["#send"]).to_be_enabled()
        return self

    def forgive(self, *words):
        """The browser's own lines about requests that the test has made fail."""
        self.errors[:] = [error for error in self.errors if not any(word in error for word in words)]

    def lose_answer(self, pattern):
        """The next such request is carried out, but the page sees a broken connection."""

        def hang_up(route):
            route.fetch()
            route.abort()

        self.page.route(pattern, hang_up, times=1)

    def shows(self, selector, text):
        expect(self[selector]).to_contain_text(text)

    def press(self, *names):
        for name in names:
            self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name, within="#content"):
        self[within].get_by_role("link", name=name).first.click()

    def fill(self, **values):
        scope = self["dialog[open]"] if self["dialog[open]"].count() else self.page
        for label, value in values.items():
            field = scope.get_by_label(label.replace("_", " ")).filter(visible=True).first
            if isinstance(value, bool):
                field.set_checked(value)
            elif isinstance(value, list):
                field.select_option(value)
            else:
                field.fill(value)
        return self

    def form(self, opener, **values):
        self.press(opener)
        self.fill(**values).press("Save")
        expect(self["dialog[open]"]).to_have_count(0)

    def send(self, text):
        self["#message"].fill(text)
        self.press("Send")
        expect(self["#message"]).to_have_value("")

    def view(self, name):
        self.page.get_by_role("tab", name=name).click()

    @property
    def yaml(self):
        return self.page.evaluate("ace.edit('yaml-editor').getValue()")

    def type_yaml(self, text):
        self.view("YAML")
        self["#yaml-editor"].click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)

    def publish(self):
        self.view("Review")
        self.press("Publish")
        expect(self["#receipt"]).to_be_visible()

    def tab_to(self, name):
        """With the keyboard alone, and then Enter."""
        button = self.page.get_by_role("button", name=name, exact=True).last
        expect(button).to_be_enabled()
        key_towards = """button => {
            const place = button.compareDocumentPosition(document.activeElement);
            return !place ? "Enter" : place & Node.DOCUMENT_POSITION_PRECEDING ? "Tab" : "Shift+Tab";
        }"""
        for _ in range(80):
            self.page.keyboard.press(key := button.evaluate(key_towards))
            if key == "Enter":
                return
        raise AssertionError(f"The keyboard does not reach {name}.")

    def check_accessibility(self, scheme="light"):
        self.page.emulate_media(color_scheme=scheme)
        self.page.add_style_tag(content="* { transition: none !important }")
        # Its preloading would look for a stylesheet's `@import` beside the page, and log a 404.
        found = Axe().run(self.page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
