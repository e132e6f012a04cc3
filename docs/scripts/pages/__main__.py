"""Write man/ and completions/ under the working directory."""

from pathlib import Path

from docs.scripts.pages.commands import commands
from docs.scripts.pages.completions import scripts
from docs.scripts.pages.manual import pages

root, subcommands = commands()
for folder, files in {"man": pages(root, subcommands), "completions": scripts(subcommands)}.items():
    Path(folder).mkdir(exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text, encoding="utf-8")
