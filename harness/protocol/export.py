"""Writing a study back out as a protocol that can be edited."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from harness.files import create
from harness.options import option_fields
from harness.protocol.study import Study


def export(study: Study, path: Path) -> None:
    """Every setting is written out. Paths are made relative to the new file."""
    data = study.resolved()

    def relative(target: Any) -> str:
        return os.path.relpath(Path(target).resolve(), path.resolve().parent)

    data["plugins"] = [relative(plugin) for plugin in data["plugins"]]
    owners = [(data["system"], study.system.instance)]
    owners += zip(data["methods"], (entry.example for entry in study.entries), strict=True)
    for written, plugin in owners:
        for name in written.keys() & option_fields(type(plugin)).keys():
            if isinstance(getattr(plugin, name), Path):
                written[name] = relative(getattr(plugin, name))
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 100
    yaml.dump(data, text)
    create({path: text.getvalue()})
