"""Gets programs from Debian, conda-forge and Maven Central."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

# Not under the home folder: a server that refuses to run as root must still be able to read it.
HOME = Path(os.environ.get("NEXTPICK_TESTBED") or Path(tempfile.gettempdir(), f"nextpick-testbed-{os.geteuid()}"))
# These servers are brief and lightly used, so the optimising compiler and parallel collection only slow their start.
LIGHT_JAVA = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


def from_debian(*packages: str) -> None:
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    subprocess.run([*as_root, "apt-get", "update", "-qq"], check=True)
    install = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "--no-install-recommends"]
    subprocess.run([*as_root, *install, *packages], check=True)


def from_conda_forge(folder: Path, *arguments: str) -> None:
    if not program("micromamba"):
        raise SystemExit("This server comes from conda-forge. Install micromamba, and run this again.")
    create = ["micromamba", "create", "--quiet", "--yes", "--always-copy", "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, "--prefix", folder, *arguments], check=True)


def from_maven(folder: Path, *artifacts: str) -> None:
    """Fills the folder with the jars of each `group:name:version` and of all that it needs. It appears when whole."""
    if not (program("mvn") and program("java")):
        from_debian("maven", "default-jre-headless")
    dependencies = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>".format(
            *artifact.split(":")
        )
        for artifact in artifacts
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        Path(draft, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>testbed</groupId><artifactId>jars</artifactId>"
            f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        copy = ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run([*copy, "-DincludeScope=runtime"], cwd=draft, check=True)
        Path(draft, "jars").rename(folder)
