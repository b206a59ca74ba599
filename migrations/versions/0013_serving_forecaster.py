"""Each model's card says which forecaster really serves, which only its artifact knew."""

import io
import json
import zipfile
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    db = op.get_bind()
    artifact = sa.text("SELECT content FROM artifacts WHERE model_id = :id AND part = 'forecaster'")
    for id, card in db.execute(sa.text("SELECT id, card FROM models")).all():
        card["serves"] = card["forecaster"]
        # A damaged artifact serves nothing, and must not stop the upgrade.
        with suppress(Exception), zipfile.ZipFile(io.BytesIO(db.scalar(artifact, {"id": id}))) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["fell_back"]:
                card["serves"] = " + ".join(manifest["weights"])
        db.execute(sa.text("UPDATE models SET card = :card WHERE id = :id"), {"id": id, "card": json.dumps(card)})
