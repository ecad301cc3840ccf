"""Serves pages from a Flask application to itself, for some seconds."""

import importlib
import sys
import time

PAGE = "{% for row in range(rows) %}<li>{{ row }} {{ name | e }}</li>{% endfor %}"

flask = importlib.import_module("flask")
site = flask.Flask("site")
site.add_url_rule(
    "/<name>/<int:rows>", "page", lambda **values: flask.render_template_string(PAGE, **values)
)
client, end = site.test_client(), time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    assert client.get("/cart/50").status_code == 200
