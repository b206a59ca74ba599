"""Questions, remembered answers and the undo, on the command line."""

import os
import pty
import subprocess

from tests.processes import RESTOCK

FILE = "Date,SKU,Qty,UOM,{header}\n2026-03-03,{sku},3,Each,Paid\n2026-03-04,{sku},2,Dozen,On hold\n"


def test_answers_given_as_options_are_remembered_changed_and_undone(restock, tmp_path):
    (file := tmp_path / "march.csv").write_text(FILE.format(header="Status", sku="A"))
    asked = restock("import", "sales", file, code=1).stderr
    assert "status=On hold:sale" in asked and "unit=Dozen:NUMBER" in asked
    assert "27 units sold" in restock("import", "sales", file, "--status", "On hold:sale", "--unit", "Dozen:12").stdout
    assert "unit=Dozen:12" in restock("answers").stdout
    restock("answers", 1, "--set", "unit=Dozen:10")
    corrected = restock("import", "sales", file, "--mode", "correct").stdout
    assert "unit=Dozen:10" in corrected and "Units removed from the stored sales: 4." in corrected
    assert "march.csv" in restock("uploads").stdout
    assert "Undo upload 2 first" in restock("uploads", 1, "--undo", code=1).stderr
    assert "Undone" in restock("uploads", 2, "--undo").stdout
    assert "27 units sold" in restock("uploads", 1).stdout
    restock("answers", 1, "--forget")
    restock("import", "sales", file, code=1)


def test_a_terminal_is_asked_the_questions(service, tmp_path):
    (file := tmp_path / "sales.csv").write_text(FILE.format(header="Order Status", sku="B"))
    ours, theirs = pty.openpty()
    os.write(ours, b"1\n1\n12\n")
    command = [*RESTOCK, "import", "sales", file, "--dry-run", "--url", service.url]
    done = subprocess.run(command, env=service.env, stdin=theirs, capture_output=True, text=True, check=False)
    os.close(ours), os.close(theirs)
    assert "27 units sold" in done.stdout, done.stderr
