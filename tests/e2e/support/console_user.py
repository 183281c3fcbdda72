"""Uses the console as a person does: by the words on its buttons and fields."""

from harness import wait_until
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.select import Select


class Console:
    def __init__(self, browser):
        self.browser = browser

    def open(self, url):
        self.browser.get("about:blank")
        self.browser.get(url)
        return self

    def sign_in(self, client):
        self.open(client.ok("POST", "/v1/console/links")["url"]).see("Looking at one does not keep it alive")
        return self

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def texts(self, selector):
        # Firefox answers null if the page is replaced meanwhile.
        return self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector) or []

    def see(self, text, within="body"):
        try:
            wait_until(lambda: any(text in each for each in self.texts(within)), f"{within} shows {text!r}")
        except AssertionError as error:
            error.add_note(self.texts("body")[0])
            raise

    def _control(self, path):
        """In the open dialog if there is one, since all else is inert then."""

        def find():
            scope = "//dialog[last()]" if self.texts("dialog") else ""
            return self.browser.find_elements("xpath", scope + path)

        return wait_until(find, f"there is {path}")[0]

    def click(self, name):
        named = f'starts-with(concat(normalize-space(), " "), "{name} ") or @aria-label="{name}"'
        path = f"//*[self::button or self::a or self::summary][not(@disabled)][{named}]"

        def clicked():
            try:
                self._control(path).click()
            except StaleElementReferenceException:
                return False
            return True

        wait_until(clicked, f"{name} is clicked")

    def fill(self, label, value):
        field = self._control(f'//label[*[1]="{label}"]/*[2]')
        if field.tag_name == "select":
            Select(field).select_by_visible_text(value)
        else:
            field.clear()
            field.send_keys(value)

    def submit(self, verb, fields=None):
        """Fills in the open dialog, and waits until it has done its work."""
        wait_until(lambda: self.texts("dialog"), "a dialog opens")
        for label, value in (fields or {}).items():
            self.fill(label, value)
        self.script("document.querySelector('#toasts').replaceChildren()")
        self.click(verb)
        wait_until(lambda: self.texts(".toast, dialog .notice.bad"), f"{verb} is answered")
        assert self.texts(".toast.bad, dialog .notice.bad") == []

    def press(self, keys):
        self.browser.switch_to.active_element.send_keys(keys)

    def requests(self):
        """Those to the API that have ended, as (milliseconds since the page's start, URL, status)."""
        entries = self.script(
            "return performance.getEntriesByType('resource').map(e => [e.startTime, e.name, e.responseStatus])"
        )
        return [entry for entry in entries if "/v1/" in entry[1]]
