"""Read a YAML config, refusing what would be misread or would blow up."""

import re
from pathlib import Path
from typing import Any

import yaml

from mlhl.errors import InputError

__all__ = ["read_yaml"]

MAX_BYTES = 2**20
#: Counted with aliases written out.
MAX_VALUES = 100_000

_INT, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"


class _Loader(yaml.SafeLoader):
    """Reads numbers as people mean them: ``1e-3`` is one, ``010`` is ten, and ``1:30`` is text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in (_INT, _FLOAT)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_implicit_resolver(_INT, re.compile(r"[-+]?\d+(_\d+)*$"), list("-+0123456789"))
_Loader.add_implicit_resolver(
    _FLOAT, re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), list("-+.0123456789")
)
_Loader.add_constructor(_INT, lambda loader, node: int(node.value))


def read_yaml(path: Path | str) -> dict[str, Any]:
    """Return the mapping in a YAML file, or raise `InputError`."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the 1 MiB that a config may be.")
    try:
        with path.open("rb") as stream:
            loader = _Loader(stream)
            root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path} must hold settings, one `key: value` on each line.")
        _check(root, path)
        return dict(loader.construct_document(root))
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it so.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def _check(root: yaml.Node, path: Path) -> None:
    waiting, count = [root], 0
    while waiting:
        node = waiting.pop()
        count += 1
        if count + len(waiting) > MAX_VALUES:
            raise InputError(f"{path} has over {MAX_VALUES:,} values with its aliases written out.")
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                where = f"{path}, line {key.start_mark.line + 1}"
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"{where}: a key must be a plain name.")
                if key.value in seen:
                    raise InputError(f"{where}: {key.value!r} is set twice. Keep one.")
                seen.add(key.value)
                waiting.append(value)
