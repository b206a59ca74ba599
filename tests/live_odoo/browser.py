"""What a signed-in user does with Odoo's buttons, by the requests that its pages send."""

import json
import os
import re

import httpx


class Browser:
    def __init__(self, login):
        self.http, self.password = httpx.Client(base_url=os.environ["ODOO_URL"], timeout=600, trust_env=False), login
        self.rpc("/web/session/authenticate", db=os.environ["ODOO_DATABASE"], login=login, password=login)

    def rpc(self, path, **params):
        reply = self.http.post(path, json={"params": params}).json()
        assert "result" in reply, reply["error"]["data"]["message"]
        return reply["result"]

    def press(self, model, method, *args, **kwargs):
        return self.rpc("/web/dataset/call_kw", model=model, method=method, args=args, kwargs=kwargs)

    def submit(self, path, **form):
        token = re.search(r'csrf_token: "(\w+)"', self.http.get("/odoo").text)[1]
        return self.http.post(path, data=form.pop("data") | {"csrf_token": token}, **form).raise_for_status()

    def new_key(self):
        form = self.press("res.users.apikeys.description", "create", {"name": "Restock", "duration": "1"})
        check = self.press("res.users.apikeys.description", "make_key", [form])["res_id"]
        shown = self.press("res.users.identitycheck", "run_check", [check], context={"password": self.password})
        return shown["context"]["default_key"]

    def export(self, model, fields, format="xlsx", groupby=(), domain=()):
        """The file of a list's Export button, with Odoo's own labels as headers."""
        known = self.press(model, "fields_get", fields, ["string", "type"])
        columns = [{"name": name, "label": known[name]["string"], "type": known[name]["type"]} for name in fields]
        data = {"model": model, "fields": columns, "ids": False, "domain": domain, "groupby": groupby}
        return self.submit(f"/web/export/{format}", data={"data": json.dumps(data | {"import_compat": False})}).content

    def import_file(self, model, name, content):
        """Import Records, with the columns matched as Odoo proposes."""
        wizard = self.press("base_import.import", "create", {"res_model": model})
        self.submit("/base_import/set_file", data={"id": wizard}, files={"ufile": (name, content)})
        options = {"has_headers": True, "quoting": '"', "separator": "", "advanced": True, "keep_matches": False}
        preview = self.press("base_import.import", "parse_preview", [wizard], options)
        headers = preview["headers"]
        fields = ["/".join(preview["matches"][str(at)]) for at in range(len(headers))]
        result = self.press("base_import.import", "execute_import", [wizard], fields, headers, preview["options"])
        assert not result["messages"], result["messages"]
        return result["ids"]
