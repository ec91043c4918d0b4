"""Find, score and export the best model for a data set."""

import argparse
from pathlib import Path

from mlhl.errors import InputError
from search.cli.reading import add_column_options, add_file_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", metavar="DATA | CONFIG.yaml", help="a file, a named set or a config")
    add("--test", metavar="FILE", help="test rows (default: a fifth of DATA is held out)")
    add("--validation", metavar="FILE", help="score trials on these rows, not on folds")
    add(
        "--metric",
        metavar="NAME",
        help="what to optimise (default: f1_weighted; accuracy for classes)",
    )
    add(
        "--precision",
        metavar="P",
        type=float,
        help="promise this precision for each label, such as 0.9, and search for the most recall",
    )
    add("--max-latency", metavar="5ms", help="keep to models that answer one row in this time")
    add(
        "--embed",
        nargs="?",
        const=True,
        metavar="MODEL",
        help="also try pretrained sentence embeddings, from the Hugging Face hub or a folder",
    )
    add("--trials", metavar="N", type=int, help="stop after this many trials")
    add("--time", metavar="90s|10m|2h", help="time for the whole command (default: 5m)")
    add("--seed", metavar="N", type=int, help="seeds folds, sampler and models (default: 0)")
    add("--out", metavar="DIR", help="result folder (default: a new one under runs/)")
    add("--address", metavar="RAY", help="join this Ray cluster (default: a private local Ray)")
    add("--workers", metavar="N", type=int, help="stages at once; 0 runs them in this process")
    add("--storage", metavar="URL", help="database for the Optuna study (default: the folder)")
    add("--no-ensemble", dest="ensemble", action="store_const", const=False, help="never blend")
    add("--resume", action="store_true", help="continue or extend the search in --out")
    add("--trust", action="store_true", help="let --resume import the code that the search names")
    add_column_options(parser)
    add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.source is None and not args.resume:
        order = " Put it before --embed." if isinstance(args.embed, str) else ""
        raise InputError(f"Name a data file, a named set such as yeast, or a config.{order}")

    from search.settings.config import SearchConfig, load_config, validate

    flags = {
        k: v for k, v in vars(args).items() if k in SearchConfig.model_fields and v is not None
    }
    if args.source and args.source.lower().endswith((".yaml", ".yml")):
        config = load_config(Path(args.source), flags)
    else:
        config = validate(SearchConfig, flags | ({"data": args.source} if args.source else {}))

    from search.execute.private_ray import head_start

    # Ray starts during these imports. A resume may need none.
    with head_start(0 if args.resume else config.workers, config.address, config.cpus_per_task):
        from search.loop.progress import TerminalProgress
        from search.report.summary import summarise
        from search.run import conduct
        from search.tracking import server_address

        outcome = conduct(
            config,
            resume=args.resume,
            trust=args.trust,
            progress=TerminalProgress(),
            started=args.started,
        )
    print(summarise(outcome.result, outcome.folder, config.data, server_address()))
