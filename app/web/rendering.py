"""What a page's route returns: a template filled in, or the way to the next page."""

from typing import Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from app.web import answers, assets, charts, formats
from app.web.access import PREFIX, SESSION, form_token, set_cookie
from app.web.paging import PastTheEnd, require_rows

_NOTICE = "restock_notice"
# The two style elements that plotly adds: an empty one that it fills by script, and one for its maps.
_PLOTLY_STYLES = (
    "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=' 'sha256-+T/hjl2XrgJTzSRmeB5fsPRFBPiVBrjXputZE8EKXwg='"
)
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_PLOTLY_STYLES}; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}


def link(path: str = "", /, **query: Any) -> str:
    """The address of a page. A parameter that is None or empty is left out."""
    given = {name: value for name, value in query.items() if value is not None and value != ""}
    return f"{PREFIX}{path}?{urlencode(given, doseq=True)}".rstrip("?")


@jinja2.pass_context
def _here(context: jinja2.runtime.Context, /, **changes: Any) -> str:
    """This page's address with some parameters changed. `wait` is for one request only."""
    request: Request = context["request"]
    return link(request.url.path.removeprefix(PREFIX), **(dict(request.query_params) | {"wait": None} | changes))


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("app.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    extensions=["jinja2.ext.do"],
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= formats.FILTERS
templates.globals |= {"link": link, "here": _here, "assets": assets, "charts": charts, "answers": answers, "zip": zip}
templates.globals |= {"require_rows": require_rows}


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> Response:
    notice = unquote(request.cookies.get(_NOTICE, ""))
    shared = {
        "request": request,
        "user": getattr(request.state, "caller", None),
        "csrf": form_token(request.cookies.get(SESSION, "")),
        "notice": notice,
    }
    try:
        response = HTMLResponse(templates.get_template(template).render(shared | values), status, HEADERS)
    except PastTheEnd as end:
        return redirect(request, f"{request.url.path}?{request.url.include_query_params(page=end.last).query}")
    if notice:
        set_cookie(request, response, _NOTICE, "", 0)
    return response


def redirect(request: Request, address: str, notice: str | None = None) -> Response:
    """Go to `address`, which shows `notice` once. A form sent by our script gets 204: it cannot read a 303."""
    response = Response(status_code=204 if "x-in-place" in request.headers else 303, headers={"Location": address})
    if notice:
        set_cookie(request, response, _NOTICE, quote(notice), 60)
    return response


def own_address(address: str) -> str:
    """An address that a browser sent, if it is one of our pages, and otherwise the first page."""
    return quote(address, safe="/?&=%+#") if address.startswith(f"{PREFIX}/") else PREFIX
