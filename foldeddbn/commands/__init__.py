"""These modules do the commands' work. `cli` imports them late, so that `--help` is quick."""
