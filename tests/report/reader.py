"""Someone at a browser, who uses the mouse and reads what is shown."""

from pathlib import Path

import numpy as np

_FIND = "const find = (name) => window.Bokeh?.documents[0]?.get_model_by_name(name);"


class Reader:
    def __init__(self, page, path):
        self.page, self.complaints, self.requests = page, [], []
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", self._note_request)
        page.goto(Path(path).resolve().as_uri())
        self.wait("find('listed')?.indices.length && find('legend').text")

    def _note_message(self, message):
        if message.type in ("error", "warning"):
            self.complaints.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith(("blob:", "data:")):
            self.requests.append(request.url)

    def value(self, expression):
        """That of JavaScript in which ``find`` gives a Bokeh model by name."""
        return self.page.evaluate(f"() => {{ {_FIND} return {expression} }}")

    def wait(self, expression):
        self.page.wait_for_function(f"() => {{ {_FIND} return {expression} }}", polling=100)

    def data(self, source, field):
        return self.value(f"[...find('{source}').data.{field}]")

    def places(self):
        return np.array([self.data("rows", "x"), self.data("rows", "y")], float).T

    def pixel(self, point, plot="map"):
        self.value(f"Bokeh.index.get_one(find('{plot}')).el.scrollIntoView({{block: 'nearest'}})")
        self.page.evaluate("new Promise((drawn) => requestAnimationFrame(drawn))")
        return self.value(
            f"""(({{el, frame}}) => {{
                const {{left, top}} = el.getBoundingClientRect()
                return [left + frame.x_scale.compute({point[0]}),
                        top + frame.y_scale.compute({point[1]})]
            }})(Bokeh.index.get_one(find('{plot}')))"""
        )

    def click(self, point, plot="map"):
        # Two clicks in quick succession would be one double click.
        self.page.wait_for_timeout(350)
        self.page.mouse.click(*self.pixel(point, plot))

    def lasso(self, corners):
        pixels = [self.pixel(corner) for corner in corners]
        self.page.mouse.move(*pixels[0])
        self.page.mouse.down()
        for pixel in pixels[1:]:
            self.page.mouse.move(*pixel, steps=2)
        self.page.mouse.up()

    def choose(self, menu, label):
        box = self.page.locator(".bk-Select").filter(has=self.page.get_by_text(menu, exact=True))
        box.locator("select").select_option(label=label)

    def find(self, text):
        box = self.page.get_by_placeholder("Find an ID")
        box.fill(text)
        box.press("Enter")

    def selected(self):
        return sorted(self.value("[...find('rows').selected.indices]"))

    def press(self, label):
        self.page.get_by_role("button", name=label).click()

    def download(self):
        with self.page.expect_download() as download:
            self.press("Download these rows")
        return download.value.path()
