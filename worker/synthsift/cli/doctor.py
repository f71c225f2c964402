import json
import logging

import typer

from synthsift.cli.app import (
    AsJson,
    BundleOption,
    Config,
    KafkaOption,
    RedisOption,
    TritonOption,
    app,
    settings_from,
)
from synthsift.host import printable


@app.command()
def doctor(
    kafka: KafkaOption = None,
    triton: TritonOption = None,
    redis: RedisOption = None,
    bundle: BundleOption = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check the broker, topics, Redis, storage, bundle and Triton, and say how to mend each."""
    from synthsift.logs import redact
    from synthsift.stream.doctor import diagnose

    settings = settings_from(config, kafka=kafka, triton=triton, redis=redis, bundle=bundle)
    logging.disable()  # The libraries would say each finding again, less clearly.
    failed = False
    for check in diagnose(settings):
        failed |= check.state == "fail"
        found = redact(check.found)
        if as_json:
            print(json.dumps(check._asdict() | {"found": found}), flush=True)
        else:
            mend = f"\n{'':<15}to mend: {check.mend}" if check.mend else ""
            print(f"{check.state:<6}{check.name:<9}{printable(found)}{mend}", flush=True)
    if failed:
        raise typer.Exit(1)
