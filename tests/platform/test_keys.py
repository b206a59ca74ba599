import logging

import sqlalchemy as sa

from app.services.admin import keys, sign_ins
from app.store.tables import platform


def test_a_new_key_works_until_it_is_revoked(admin, client_for):
    made = admin.post("/keys", json={"name": "erp", "role": "operator"}).json()
    erp = client_for(made["key"])
    assert erp.get("/jobs").status_code == 200
    assert admin.delete(f"/keys/{made['id']}").json()["revoked_at"]
    refused = erp.get("/jobs")
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_secret_is_neither_stored_nor_listed_nor_logged(admin, client_for, db, caplog):
    caplog.set_level(logging.DEBUG, "app")
    secret = admin.post("/keys", json={"name": "erp", "role": "viewer"}).json()["key"]
    client_for(secret).get("/jobs", params={"key": secret})
    assert caplog.records[-1].fields["caller"] == "erp"
    assert secret not in str([vars(record) for record in caplog.records])
    assert secret not in admin.get("/keys").text
    assert secret not in str(db.execute(sa.select(platform.keys)).all())


def test_a_name_is_held_by_one_live_key(admin):
    first = admin.post("/keys", json={"name": "erp", "role": "viewer"}).json()
    assert admin.post("/keys", json={"name": "erp", "role": "admin"}).status_code == 409
    admin.delete(f"/keys/{first['id']}")
    assert admin.post("/keys", json={"name": "erp", "role": "admin"}).status_code == 201


def test_an_admin_key_is_generated_only_when_there_is_none(db):
    db.execute(sa.delete(platform.keys))
    assert keys.authenticate(db, keys.ensure_admin(db, None)).role == "admin"
    assert keys.ensure_admin(db, None) is None


def test_a_changed_admin_key_setting_retires_the_old_key_for_good(db, admin, client_for):
    keys.ensure_admin(db, "the-second-secret")
    db.commit()
    assert admin.get("/keys").status_code == 401
    assert client_for("the-second-secret").get("/keys").status_code == 200


def test_a_restart_does_not_revive_a_revoked_admin_key(db, client_for):
    keys.ensure_admin(db, "leaked")
    keys.revoke(db, keys.authenticate(db, "leaked").id)
    keys.ensure_admin(db, "leaked")
    db.commit()
    assert client_for("leaked").get("/keys").status_code == 401


def test_a_sign_in_ends_with_its_time_or_its_key(db):
    key = keys.create(db, keys.KeyRequest(name="planner", role="operator"))
    expired = sign_ins.begin(db, key.key)
    db.execute(sa.update(platform.sign_ins).values(expires_at=sa.func.now()))
    assert sign_ins.key_of(db, expired) is None
    token = sign_ins.begin(db, key.key)
    assert sign_ins.key_of(db, token).name == "planner"
    keys.revoke(db, key.id)
    assert sign_ins.key_of(db, token) is None
