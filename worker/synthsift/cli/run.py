from typing import Annotated

import typer

from synthsift.cli.app import BundleOption, Config, KafkaOption, RedisOption, TritonOption, app, settings_from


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
    from synthsift.stream.service import serve

    settings = settings_from(
        config,
        kafka=kafka,
        triton=triton,
        redis=redis,
        bundle=bundle,
        worker={"shadow": shadow or None, "http_port": port},
    )
    serve(settings)
