"""A user of the review page, in a real browser."""

from galleries import eventually


class User:
    def __init__(self, browser, address):
        self.browser = browser
        self.root = address.partition("/?")[0]
        browser.get(address)

    def go(self, path):
        self.browser.get(self.root + path)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.innerText)"
        return self.browser.execute_script(script, selector)

    def leave_by(self, act):
        self.browser.execute_script("window.old = true")
        act()
        eventually(lambda: self.browser.execute_script("return !window.old && document.readyState == 'complete'"))
        return " ".join(self.texts("#receipt"))

    def click(self, selector):
        return self.leave_by(self.find(selector).click)

    def type(self, selector, keys):
        return self.leave_by(lambda: self.find(selector).send_keys(keys))

    def name(self, id, name):
        self.go(f"/individuals/{id}")
        return self.type("#actions [name=name]", f"{name}\n")
