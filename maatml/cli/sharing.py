"""The commands that take evidence outside the team."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.policies import ReportFile, receipt
from maatml.cli.shell import command

SHARE = "Share"


@command("share", SHARE)
def share(
    report: ReportFile,
    policy: Annotated[Path, Option(metavar="F", help="A release policy.")],
    out: Annotated[Path, Option(metavar="F", help="Where to write the shared artifact.")],
) -> Result:
    """Rebuild a Report from only the parts that a release policy allows."""

    return receipt(steps.share(report, policy, out))


@command("keygen", SHARE)
def keygen(
    key: Annotated[Path, Argument(metavar="KEY", help="Where to write the private key.")],
    signer: Annotated[
        str | None, Option(metavar="ID", help="Who signs with it. By default, its name.")
    ] = None,
    trust_store: Annotated[Path | None, Option(metavar="F", help="Add the public key to this store.")] = None,
) -> Result:
    """Make an Ed25519 signing key that only you can read."""
    from maatml.render.receipts import key_view

    made = steps.keygen(key, signer=signer, trust_store=trust_store)
    return Result(made, key_view(made))


@command("sign", SHARE)
def sign(
    file: Annotated[Path, Argument(metavar="FILE", help="A Report, a shared artifact or a decision.")],
    key: Annotated[Path, Option("--key", metavar="KEY", help="A private key from `keygen`.")],
    out: Annotated[Path | None, Option(metavar="F", help="By default, FILE is signed in place.")] = None,
) -> Result:
    """Sign a record's checksum."""
    from maatml.render.receipts import signed_view

    signed = steps.sign(file, key, out=out)
    return Result(signed, signed_view(signed))
