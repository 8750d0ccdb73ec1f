"""`sluicegate demo`."""

from enum import StrEnum
from importlib.util import find_spec
from typing import Annotated

import typer


class BrokerChoice(StrEnum):
    AUTO = "auto"
    MOSQUITTO = "mosquitto"
    EMBEDDED = "embedded"


def demo(
    broker: Annotated[
        BrokerChoice, typer.Option(help="The broker to start: auto is Mosquitto if installed, else the embedded one.")
    ] = BrokerChoice.AUTO,
    seconds: Annotated[int, typer.Option(min=1, max=3600, help="About how long the aircraft fly.")] = 16,
) -> None:
    """Watch the gateway guard a simulated sky: sectors by rule, a forged position, and a live policy edit."""
    if find_spec("paho") is None:
        typer.echo("The demo needs its MQTT client. In the checkout, run: pip install '.[demo]'", err=True)
        raise typer.Exit(2)

    from rich.console import Console

    from sluicegate.demo import DemoFailure, brokers, display, processes, story

    use_mosquitto = brokers.has_mosquitto() if broker is BrokerChoice.AUTO else broker is BrokerChoice.MOSQUITTO
    try:
        story.play(display.display_for(Console()), seconds, use_mosquitto)
    except processes.Interrupted as interruption:
        raise typer.Exit(128 + interruption.signal_number) from None
    except (DemoFailure, ConnectionRefusedError) as failure:
        typer.echo(f"The demo failed: {failure}", err=True)
        raise typer.Exit(1) from None
    typer.echo("All of it held. The manifests are in examples/air-traffic.")
