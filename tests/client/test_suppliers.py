"""Suppliers, closures and events on the command line."""


def test_a_supplier_is_set_closed_listed_and_reopened(restock, tmp_path):
    assert "No supplier matches" in restock("suppliers", "list").stdout
    assert "no weekday" in restock("suppliers", "set", "Acme", "--order-days", "mon,funday", code=1).stderr
    restock("suppliers", "set", "Acme", "--order-days", "mon,thu", "--order-cost", 40)
    restock("suppliers", "set", "Acme", "--order-cost", 0, "--minimum-value", 1500)
    restock("suppliers", "set", "Acme", "--minimum-value", 7, "--dry-run")
    restock("suppliers", "close", "Acme", "2099-08-03", "2099-08-21")
    (file := tmp_path / "closures.csv").write_text("Vendor,From,To\nZeta,2099-01-02,2099-01-05\n")
    restock("import", "closures", file)
    acme, zeta = (line.split() for line in restock("suppliers", "list").stdout.splitlines() if "2099" in line)
    assert acme[3:] == ["mon,thu", "-", "-", "1,500", "0", "-", "2099-08-03", "to", "2099-08-21"]
    assert zeta[0] == "Zeta"
    assert "nothing was deleted" in restock("suppliers", "reopen", "Acme", "2099-08-04", code=1).stderr
    restock("suppliers", "reopen", "Acme", "2099-08-03")
    restock("suppliers", "set", "Acme", "--replace")
    assert "1,500" not in restock("suppliers", "list").stdout
    restock("suppliers", "delete", "Acme")
    assert "Acme" not in restock("suppliers", "list").stdout


def test_an_event_is_added_listed_and_deleted(restock):
    restock("events", "add", "Fair", "2026-06-05", "--end", "2026-06-07")
    restock("events", "add", "Fair", "2027-06-04", "--category", "department", "--category-value", "Garden")
    assert "department: Garden" in restock("events", "list").stdout
    assert "Rows deleted: 1." in restock("events", "delete", "Fair", "--date", "2027-06-04").stdout
    assert "2026-06-07" in restock("events", "list", "--name", "Fair").stdout
