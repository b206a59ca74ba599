"""Signing in with an API key, and out again."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from app.api.dependencies import Db
from app.errors import TooLarge
from app.services.admin import sign_ins
from app.web.access import PREFIX, SESSION, form_token, page_router, require_own_form, set_cookie
from app.web.rendering import link, own_address, redirect, render

_SECONDS = int(sign_ins.LIFETIME.total_seconds())
_LONGEST_FORM = 16_384

open_router = APIRouter(include_in_schema=False)
router = page_router()


async def _sent_key(request: Request) -> str:
    """Anyone may send this form, so its size is checked before it is read."""
    if int(request.headers.get("content-length", _LONGEST_FORM)) >= _LONGEST_FORM:
        raise TooLarge("That is too long to be a key.", "Paste the key alone.")
    await require_own_form(request)
    return str((await request.form()).get("key", "")).strip()


@open_router.get("/")
def enter(request: Request) -> Response:
    return redirect(request, link())


@open_router.get(f"{PREFIX}/sign-in")
def show_sign_in(request: Request) -> Response:
    """A visitor gets a cookie that stands for no one, so that this form has a token too."""
    session = request.cookies.get(SESSION) or secrets.token_urlsafe(32)
    response = render(request, "sign_in.html", csrf=form_token(session))
    set_cookie(request, response, SESSION, session, _SECONDS)
    return response


@open_router.post(f"{PREFIX}/sign-in")
def sign_in(
    request: Request, key: Annotated[str, Depends(_sent_key)], db: Db, wanted: Annotated[str, Query(alias="next")] = ""
) -> Response:
    response = redirect(request, own_address(wanted))
    set_cookie(request, response, SESSION, sign_ins.begin(db, key), _SECONDS)
    return response


@router.post("/sign-out")
def sign_out(request: Request, db: Db) -> Response:
    sign_ins.end(db, request.cookies[SESSION])
    response = redirect(request, link("/sign-in"), "You are signed out.")
    set_cookie(request, response, SESSION, "", 0)
    return response
