"""`acclimate doctor`."""

from collections.abc import Callable

import typer

from adapt.cli.serve import DeviceChoice, Host, Port
from adapt.workspace.layout import STATE
from serve.errors import InputError


def doctor(port: Port = 8080, host: Host = "127.0.0.1", device: DeviceChoice = "auto") -> None:
    """Check that this machine can serve: Java, onnxruntime, the execution provider and the ports."""
    from serve.server import doctor

    checks: dict[str, Callable[[], str]] = {
        "Java": doctor.java,
        "onnxruntime": doctor.onnxruntime_builds,
        "Provider": lambda: doctor.provider(device),
        "Ports": lambda: doctor.ports(port, host, STATE),
    }
    faults = 0
    for name, check in checks.items():
        try:
            print(f"ok     {name}: {check()}")
        except InputError as error:
            print(f"FAULT  {name}: {error}")
            faults += 1
    if faults:
        raise typer.Exit(1)
