"""Every route, with no key and with each role."""

import re

import pytest
from fastapi.routing import iter_route_contexts

OPEN = re.compile(r"/$|/health$|/openapi\.json$|/docs|/redoc$|/static-offline-docs|/app/static|/app/sign-in$")
ROLES = ["viewer", "operator", "admin"]
# Any key may read. These calls are the only others, so a new one fails here until someone decides who may make it.
LEAST_ROLE = {
    "POST /forecast": "viewer",
    "POST /sales": "operator",
    "DELETE /sales": "operator",
    "POST /items": "operator",
    "DELETE /items": "operator",
    "POST /promotions": "operator",
    "DELETE /promotions": "operator",
    "POST /receipts": "operator",
    "DELETE /receipts": "operator",
    "POST /suppliers": "operator",
    "DELETE /suppliers": "operator",
    "POST /suppliers/closures": "operator",
    "DELETE /suppliers/closures": "operator",
    "POST /events": "operator",
    "DELETE /events": "operator",
    "PUT /mappings/{name}": "operator",
    "DELETE /mappings/{name}": "operator",
    "POST /uploads/{id}/undo": "operator",
    "PATCH /answers/{id}": "operator",
    "DELETE /answers/{id}": "operator",
    "POST /orders": "operator",
    "POST /orders/current/rerun": "operator",
    "POST /purchase-orders": "operator",
    "DELETE /purchase-orders/{id}": "operator",
    "POST /overrides": "operator",
    "DELETE /overrides/{id}": "operator",
    "PATCH /settings": "admin",
    "POST /settings/preview": "admin",
    "POST /train": "admin",
    "POST /backtests": "admin",
    "POST /jobs/{id}/cancel": "admin",
    "POST /models/{id}/promote": "admin",
    "POST /models/rollback": "admin",
    "PUT /schedule": "admin",
    "DELETE /schedule": "admin",
    "GET /keys": "admin",
    "POST /keys": "admin",
    "DELETE /keys/{id}": "admin",
}


@pytest.fixture
def calls(app):
    """Method, path template and a path, of all that the application routes, in its OpenAPI document or not."""
    routes = [route for route in iter_route_contexts(app.routes) if not OPEN.match(route.path)]
    found = [(method, route.path) for route in routes for method in route.methods if method != "HEAD"]
    assert set(LEAST_ROLE) < {f"{method} {template}" for method, template in found}
    return [(method, template, re.sub(r"{.*?}", "99", template)) for method, template in found]


@pytest.mark.parametrize("key", [None, "not-a-key"])
def test_without_a_valid_key_every_call_is_refused_and_every_page_asks_to_sign_in(calls, client_for, key):
    stranger = client_for(key)
    for method, _, path in calls:
        response = stranger.request(method, path, content="{", follow_redirects=False)
        to_sign_in = path.startswith("/app") and response.headers.get("location", "").startswith("/app/sign-in")
        assert response.status_code == 401 or to_sign_in, (method, path, response.status_code)


@pytest.mark.parametrize("role", ROLES)
def test_a_role_may_make_exactly_its_own_calls_and_those_of_lower_roles(calls, role, request):
    http = request.getfixturevalue(role)
    for method, template, path in calls:
        if not path.startswith("/app"):  # The pages' roles are tested with the pages.
            least = LEAST_ROLE.get(f"{method} {template}", "viewer" if method == "GET" else None)
            status = http.request(method, path).status_code
            assert (status == 403) == (ROLES.index(role) < ROLES.index(least)), (method, path, status)
            assert status != 401
            assert status < 500


def test_the_reference_is_open_and_needs_no_other_host(client):
    assert client.get("/openapi.json").is_success
    addresses = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert addresses
    assert all(address.startswith("/") and client.get(address).is_success for address in addresses)
