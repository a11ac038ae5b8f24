"""LIKE and a GROUP BY on plain strings, warm, beside the peers."""

import sys

from bench.data import PlayerLog
from bench.session import Session
from bench.suites.analyses import WARM_WAYS, race_warm

PLAYER_LOG = PlayerLog(rows=2_500_000)
SHAPES = [PLAYER_LOG]


def run(session: Session) -> None:
    if not session.store.can_make(PLAYER_LOG.scaled(session.scale)):
        folder = session.store.player_log
        print(f"strings is skipped: {folder} has no log; see --player-log", file=sys.stderr)
        return
    race_warm(session, session.data(PLAYER_LOG), "LIKE by strings", WARM_WAYS)
