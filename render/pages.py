"""Fills the HTML templates that lie beside this file. Whatever goes in is escaped."""

import re
from functools import cache
from typing import Any

from hardwire.base.extras import needing

with needing("draw"):
    import jinja2
    from markupsafe import Markup, escape

_CODE = re.compile(r"`([\w-][\w .=-]*)`")


def _coded(text: str) -> Markup:
    """Our own sentences put commands and keys between backticks."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hardwire.render", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["coded"] = _coded
    return environment


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
