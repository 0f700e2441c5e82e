"""The command line."""

import sys

from bnpl.cli.commands import app
from bnpl.errors import AuditError, BnplError, ModelError


def main() -> None:
    try:
        app(prog_name="bnpl")
    except BnplError as error:
        print(error if isinstance(error, ModelError) else f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, AuditError) else 2)
