"""Odoo's JSON-2 API: calls, pages, and failures as messages that name their cause."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from rich.progress import Progress

from app.connectors.erp import SyncRefused, TryLater
from app.errors import Problem

OLDEST_VERSION = 19
PAGE = 2000
RIGHTS = "Sales: User: All Documents; Purchase: User; Inventory: User"

Domain = list[Any]
Record = dict[str, Any]
"""As Odoo gives it: a link is an id, a time is UTC text, and an empty field of any type is False."""

_BUSY = (429, 502, 503, 504)


@dataclass(frozen=True)
class Api:
    """Archived records are seen too."""

    http: httpx.Client
    bars: Progress
    context: Record = field(default_factory=lambda: {"active_test": False})

    def within(self, **context: Any) -> "Api":
        return replace(self, context=self.context | context)

    def call(self, model: str, method: str, **arguments: Any) -> Any:
        return self.reply(model, method, **arguments).json()

    def reply(self, model: str, method: str, **arguments: Any) -> httpx.Response:
        response = self._post(f"/json/2/{model}/{method}", arguments | {"context": self.context})
        if response.is_success and _is_json(response):
            return response
        raise self._problem(response, model, method)

    def identify(self) -> tuple[int, datetime]:
        """The key's user, and the time by Odoo's clock."""
        reply = self.reply("res.users", "context_get")
        return reply.json()["uid"], parsedate_to_datetime(reply.headers["Date"])

    def has_model(self, model: str) -> bool:
        """With or without the right to read it."""
        return self._post(f"/json/2/{model}/has_access", {"operation": "read"}).is_success

    def read(self, model: str, domain: Domain, fields: Iterable[str]) -> list[Record]:
        return [record for page in self.pages(model, domain, fields) for record in page]

    def read_ids(self, model: str, ids: Iterable[int], fields: Iterable[str]) -> list[Record]:
        wanted = sorted(set(ids))
        parts = (wanted[first : first + PAGE] for first in range(0, len(wanted), PAGE))
        return [record for part in parts for record in self.read(model, [["id", "in", part]], fields)]

    def pages(self, model: str, domain: Domain, fields: Iterable[str]) -> Iterator[list[Record]]:
        """By id, not by offset, so that records which come or go meanwhile move no others between pages."""
        query, last, bar = {"fields": list(fields), "order": "id", "limit": PAGE, "load": None}, 0, None
        while page := self.call(model, "search_read", domain=[*domain, ["id", ">", last]], **query):
            yield page
            if len(page) < PAGE:
                break
            if bar is None:
                bar = self.bars.add_task(f"Reading {model}", total=self.call(model, "search_count", domain=domain))
            self.bars.advance(bar, PAGE)
            last = page[-1]["id"]
        if bar is not None:
            self.bars.remove_task(bar)

    @property
    def address(self) -> str:
        return str(self.http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def _post(self, path: str, body: Record) -> httpx.Response:
        try:
            return self.http.post(path, json=body)
        except httpx.TransportError as error:
            remedy = "Check ODOO_URL and that Odoo is running. It is safe to sync again."
            raise TryLater(f"Odoo does not answer at {self.address}: {error}.", remedy) from None

    def _problem(self, response: httpx.Response, model: str, method: str) -> Problem:
        status = response.status_code
        if status in _BUSY:
            return TryLater(f"Odoo is away or busy: {self.address} answered {status}.", "Sync again later.")
        if not _is_json(response) or "message" not in response.json():
            return self._no_api(response)
        said = " ".join(response.json()["message"].split())
        if status == httpx.codes.UNAUTHORIZED:
            remedy = "It may have expired. Make one in Odoo, under My Preferences > Security, and set ODOO_KEY to it."
            return SyncRefused("Odoo does not accept the key in ODOO_KEY.", remedy)
        if status == httpx.codes.FORBIDDEN:
            detail = f"The key's user lacks a right in Odoo, for {method} on {model}. Odoo says: {said}"
            return SyncRefused(detail, f"Give that user these rights: {RIGHTS}.")
        if status == httpx.codes.NOT_FOUND:
            return SyncRefused(f"Odoo lacks an app: {said}.", "Install Sales, Purchase and Inventory.")
        return SyncRefused(f"Odoo refused {method} on {model}: {said}", "Mend that in Odoo, and sync again.")

    def _no_api(self, response: httpx.Response) -> Problem:
        """Every Odoo tells its version at this path, with or without a database."""
        if response.is_redirect and (target := response.next_request) and target.url.path == response.url.path:
            moved = f"{target.url.scheme}://{target.url.netloc.decode()}"
            return SyncRefused(f"{self.address} redirects to {moved}.", "If that is your Odoo, set ODOO_URL to it.")
        about = self._post("/web/webclient/version_info", {})
        if not (_is_json(about) and (result := about.json().get("result"))):
            return SyncRefused(f"{self.address} answered {response.status_code}, and is no Odoo.", "Check ODOO_URL.")
        if int(str(result["server_version_info"][0]).removeprefix("saas~")) < OLDEST_VERSION:
            detail = f"Odoo {result['server_version']} is too old: the JSON-2 API came with Odoo {OLDEST_VERSION}."
            return SyncRefused(detail, "Upgrade Odoo, or exchange files with `restock import` and `--layout odoo`.")
        if response.is_server_error:
            return TryLater(f"Odoo failed with {response.status_code}.", "See Odoo's log, and sync again.")
        database = self.http.headers.get("X-Odoo-Database")
        detail = f"Odoo has no database {database!r}." if database else "Odoo has several databases."
        return SyncRefused(detail, "Set ODOO_DATABASE to the name of yours.")


def _is_json(response: httpx.Response) -> bool:
    return str(response.headers.get("Content-Type", "")).startswith("application/json")
