"""Score a new service by what its orders cost on a data set, and print the result as JSON."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.games import businesses, competition, history
from benchmarks.games.accuracy import accuracy
from benchmarks.games.buyer import score
from benchmarks.games.erp import Json
from benchmarks.service import Refused

BUSINESSES = {
    game.__name__: game for game in (businesses.wholesale, businesses.grocer, businesses.bakery, businesses.network)
}
WITH_RIVAL = {game.__name__: game for game in (competition.official, competition.rolling, competition.replay)}
WITHOUT_RIVAL = {game.__name__: game for game in (competition.live, accuracy)}


def result_of(command_line: list[str]) -> Json:
    games = {**BUSINESSES, **WITH_RIVAL, **WITHOUT_RIVAL}
    parser = argparse.ArgumentParser(
        prog="scripts/game",
        description=__doc__,
        epilog="games:\n" + "\n".join(f"  {name:<11}{game.__doc__}" for name, game in games.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("game", choices=games, metavar="GAME")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a data set, laid out as docs/data-sets.md says")
    parser.add_argument("--seed", type=int, default=0, help="draws a business's terms and its suppliers' lateness")
    parser.add_argument("--train", type=json.loads, default={}, metavar="JSON", help="the body of POST /train")
    parser.add_argument("--rule", action="store_true", help="play the rival alone, with no service")
    options = parser.parse_args(command_line)
    game, folder, recipe = options.game, options.folder, None if options.rule else options.train
    if game in BUSINESSES:
        business = BUSINESSES[game](history.read(folder), np.random.default_rng(options.seed))
        return score(business, history.read_events(folder), recipe)
    if game in WITH_RIVAL:
        return WITH_RIVAL[game](folder, recipe)
    if options.rule:
        parser.error(f"{game} has no rival")
    return WITHOUT_RIVAL[game](folder, options.train)


if __name__ == "__main__":
    try:
        print(json.dumps(result_of(sys.argv[1:])))
    except (Refused, FileNotFoundError) as error:
        sys.exit(str(error))
