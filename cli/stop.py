"""`spanfill stop`: stops this user's resident engines, whichever installation started them."""

import argparse

from spanfill.engine.errors import SpanfillError
from spanfill.engine.resident.process import running_engines, stop_engine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The next request for a completion starts the engine again."


def run(arguments: argparse.Namespace) -> int:
    engines = running_engines()
    survivors = []
    for address, engine in engines.items():
        if stop_engine(address, engine):
            print(f"stopped the engine (process {engine.process.pid})")
        else:
            survivors.append(str(engine.process.pid))
    if survivors:
        raise SpanfillError(f"process {', '.join(survivors)} would not exit; it may be stuck in a driver")
    if not engines:
        print("no engine is running")
    return 0
