"""`asv publish`."""

from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from asv.commands.publish import Publish
from asv.console import log

from ..errors import UserError
from ..records import locks
from .stamped import without_git
from .wrapping import Original, wrapping


def require_replaceable(html: Path) -> None:
    """`asv publish` deletes this folder."""
    if html.is_file() or (html.is_dir() and any(html.iterdir()) and not (html / "asv.js").exists()):
        raise UserError(f"{html} is not asv's site, and publishing would delete it: move it away.")


@wrapping(Publish, "run")
def _publish_for_offline_use(publish: Original, conf: Any, **arguments: Any) -> Any:
    """asv's own front end loads its scripts from the network, and asv-tachyon's does not."""
    require_replaceable(Path(conf.html_dir))
    without_git(conf)
    with locks.acquire(Path(conf.env_dir).with_name("asv.lock"), log.warning):
        publish(conf, **arguments)
    try:
        from asv_tachyon.cli import cmd_install
    except ImportError:
        log.warning("This site needs a network. With asv-tachyon installed, it works offline.")
    else:
        with redirect_stdout(None):
            cmd_install(Path(conf.html_dir), backup=False)
