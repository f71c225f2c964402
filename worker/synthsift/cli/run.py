from typing import Annotated

import typer

from synthsift.cli.app import BundleOption, Config, KafkaOption, RedisOption, TritonOption, app


@app.command()
def run(
    shadow: Annotated[
        bool, typer.Option("--shadow", help="A trial: its own group, topic and cache keys. Flags nothing.")
    ] = False,
    kafka: KafkaOption = None,
    triton: TritonOption = None,
    redis: RedisOption = None,
    port: Annotated[int | None, typer.Option(help="For /metrics, /livez and /readyz.")] = None,
    bundle: BundleOption = None,
    config: Config = None,
) -> None:
    """Label the uploads on Kafka, until SIGTERM or Ctrl-C."""
    from synthsift.settings import load_settings
    from synthsift.stream.service import serve

    settings = load_settings(
        config,
        kafka={"bootstrap_servers": kafka},
        triton={"url": triton},
        cache={"url": redis},
        models={"bundle": bundle},
        worker={"shadow": shadow or None, "http_port": port},
    )
    serve(settings)
