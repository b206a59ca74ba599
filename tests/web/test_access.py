"""Who gets in, what each role may do, and what a browser is told to refuse."""

import re

import pytest

from app import web
from app.web.access import SESSION
from tests.conftest import KEYS
from tests.web.conftest import LOCATION, MARKUP, ORDER_DATE, Visitor, on_empty_database, words_of

ROUTES = [
    (method, route.path.removeprefix("/app").replace("{id}", "1"))
    for part in web.PARTS
    for route in part.router.routes
    for method in route.methods
]
FORMS = [path for method, path in ROUTES if method == "POST"]
OPERATORS_FORMS = {
    "/overrides",
    "/overrides/1/withdraw",
    "/orders/rerun",
    "/placed",
    "/placed/1/undo",
    "/items",
    "/upload",
    "/upload/past/1/undo",
    "/upload/answers/1",
    "/upload/mappings/delete",
    "/upload/mappings",
    "/sales/correct",
    "/sales/delete",
    "/suppliers",
    "/suppliers/delete",
    "/suppliers/closures",
    "/suppliers/closures/delete",
    "/events",
    "/events/delete",
}


@on_empty_database
def test_every_page_and_form_needs_a_sign_in(visitor):
    assert len(ROUTES) > 20
    for method, path in ROUTES:
        reply = visitor.http.request(method, f"/app{path}", data={"csrf": visitor.token()}, follow_redirects=False)
        assert (reply.status_code, reply.headers["location"].split("?")[0]) == (303, "/app/sign-in"), path


@on_empty_database
def test_sign_in_leads_back_to_the_page_that_was_wanted(visitor):
    form = visitor.open("/series", search="a&b")
    page = visitor.send(f"/sign-in?{form.url.query.decode()}", key=f" {KEYS['viewer']}\n")
    assert (page.url.path, page.url.params["search"]) == ("/app/series", "a&b")


@on_empty_database
@pytest.mark.parametrize("wanted", ["https://shop.invalid/app/", "//shop.invalid", "/docs"])
def test_sign_in_leads_only_to_our_own_pages(visitor, wanted):
    form = {"csrf": visitor.token(), "key": KEYS["viewer"]}
    reply = visitor.http.post("/app/sign-in", params={"next": wanted}, data=form, follow_redirects=False)
    assert reply.headers["location"] == "/app"


@on_empty_database
def test_a_wrong_or_vast_key_is_refused_and_not_shown_again(visitor):
    reply = visitor.send("/sign-in", key="not-the-key")
    assert reply.status_code == 401
    assert "unknown or revoked" in words_of(reply) and "not-the-key" not in reply.text
    assert visitor.send("/sign-in", key="k" * 20_000).status_code == 413


@on_empty_database
def test_the_cookie_is_new_at_sign_in_hidden_from_scripts_and_secure_over_https(visitor):
    form, before = {"csrf": visitor.token(), "key": KEYS["viewer"]}, visitor.http.cookies[SESSION]
    reply = visitor.http.post("https://testserver/app/sign-in", data=form, follow_redirects=False)
    cookie = reply.headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Secure", "Path=/app"} <= set(cookie.split("; "))
    assert before not in cookie and KEYS["viewer"] not in cookie


@on_empty_database
def test_signing_out_or_revoking_the_key_ends_a_sign_in(signed_in, admin, client):
    leaver, revoked = signed_in("viewer"), signed_in("operator")
    client.cookies.set(SESSION, leaver.http.cookies[SESSION])
    assert client.get("/app/jobs").url.path == "/app/jobs"
    leaver.send("/sign-out")
    assert client.get("/app/jobs").url.path == "/app/sign-in"

    key = next(key for key in admin.get("/keys").json()["items"] if key["name"] == "operator")
    admin.delete(f"/keys/{key['id']}").raise_for_status()
    assert revoked.open("/jobs").url.path == "/app/sign-in"


@on_empty_database
def test_no_form_is_accepted_without_the_token_of_its_own_sign_in(signed_in):
    admin, other = signed_in("admin"), signed_in("admin")
    for path in [*FORMS, "/sign-in"]:
        for form in ({}, {"csrf": other.token()}, {"csrf": "é"}):
            reply = admin.http.post(f"/app{path}", data=form | {"key": KEYS["admin"]})
            assert reply.status_code == 403 and "form was not accepted" in reply.text, path


@on_empty_database
def test_the_cookie_does_not_open_the_api_and_a_key_sends_no_form(signed_in, admin, client):
    cookie = f"{SESSION}={signed_in('admin').http.cookies[SESSION]}"
    assert client.get("/models", headers={"Cookie": cookie}).status_code == 401
    assert Visitor(admin).send("/settings", lead_time_days=3).url.path == "/app/sign-in"
    assert admin.get("/settings").json()["lead_time_days"] == 14


@pytest.mark.parametrize(("role", "allowed"), [("viewer", set()), ("operator", OPERATORS_FORMS)])
def test_a_role_can_send_only_its_own_forms_and_is_offered_no_others(signed_in, admin, role, allowed):
    user = signed_in(role)
    admin.post("/items?map=sku:Ware", content="Ware\nA")
    admin.put("/mappings/shop", json={})
    paths = "/orders", "/models", "/backtests", "/jobs", "/upload", "/upload/past", "/upload/answers", "/sales"
    pages = "".join(user.open(path).text for path in paths)
    for path in set(FORMS) - {"/sign-out"}:
        assert (user.send(path).status_code == 403) == (path not in allowed), path
    admin.post("/purchase-orders", json={"supplier": "Supplier A"}).raise_for_status()
    pages += user.open("/placed/1").text + user.open("/orders", supplier="Supplier B").text
    pages += user.open("/series/view", location=LOCATION, sku=MARKUP).text + user.open("/schedule").text
    admin.post("/suppliers", content="supplier,order_cost\nAcme,40")
    admin.post("/suppliers/closures", content="supplier,start,end\nAcme,2026-08-03,2026-08-21")
    admin.post("/events", content="name,date\nFair,2025-06-13")
    pages += user.open("/suppliers").text + user.open("/suppliers/view", supplier="Acme").text
    pages += user.open("/events", when="past").text
    offered = {re.sub(r"\d+", "1", path) for path in re.findall(r'method="post" action="/app([^"?]+)', pages)}
    assert offered - {"/sign-out"} == allowed - {"/overrides/1/withdraw"}


@on_empty_database
def test_pages_allow_only_our_own_scripts_and_are_not_kept(planner):
    for path in ("/app/sign-in", "/app/orders", "/app/no-such-page"):
        page = planner.http.get(path)
        policy = page.headers["content-security-policy"]
        assert "script-src 'self';" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert (page.headers["cache-control"], page.headers["content-type"]) == ("no-store", "text/html; charset=utf-8")


@on_empty_database
def test_scripts_and_styles_are_open_packed_and_kept(visitor):
    addresses = re.findall(r'"(/app/static/[^"]+)"', visitor.open("/sign-in").text)
    assert len(set(addresses)) == 4
    for address in addresses:
        reply = visitor.http.get(address)
        assert "immutable" in reply.headers["cache-control"] and reply.headers["content-encoding"] == "gzip"
    assert visitor.http.get("/app/static/access.py").status_code == 404


def test_users_text_stays_text_on_every_page(planner):
    edit = {"location": LOCATION, "sku": MARKUP, "order_date": ORDER_DATE, "quantity": 5, "reason": MARKUP}
    pages = [
        planner.send("/overrides?back=/app/orders", kind="quantity", **edit),
        planner.open("/orders", search=MARKUP, view="all"),
        planner.open("/series", search=MARKUP),
        planner.open("/series/view", location=LOCATION, sku=MARKUP, wait="true"),
        planner.send("/upload?kind=items", "sku,<b>x</b>\n<b>x</b>,<script>alert(1)</script>"),
        planner.send("/upload?kind=sales", "sku,date,quantity\nA,2026-01-05,<script>alert(1)</script>"),
    ]
    for page in pages:
        assert "<script>alert(1)</script>" in words_of(page)
        assert "<b>x" not in page.text and "<script>alert" not in page.text
        assert "alert(1)" not in "".join(re.findall(r"data-figure='[^']+'", page.text))
