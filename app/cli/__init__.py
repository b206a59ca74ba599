"""The `restock` command. Its modules import heavy libraries inside commands, so that `--help` is quick."""
