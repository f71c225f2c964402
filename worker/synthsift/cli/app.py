"""The application object, and the options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Find AI-generated and face-swapped images and video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[Path | None, typer.Option(help="A TOML settings file; also SYNTHSIFT_CONFIG.")]
BundleOption = Annotated[Path | None, typer.Option(help="A bundle's folder, instead of the shipped one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
KafkaOption = Annotated[str | None, typer.Option(help="The brokers, as host:port.")]
TritonOption = Annotated[str | None, typer.Option(help="Triton's gRPC host:port; else in-process.")]
RedisOption = Annotated[str | None, typer.Option(help="Redis's URL; else there is no cache.")]


@app.callback()
def _group() -> None:
    """Without this, Typer drops the command's name whenever only one has been imported."""
