"""Open the MLflow UI on the runs of this folder."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="port on 127.0.0.1 (default: 5000)")


def run(args: argparse.Namespace) -> None:
    from search.tracking.server import serve

    serve(args.port)
