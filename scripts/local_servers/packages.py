"""Downloads individual programs from conda-forge and Debian, and unpacks them into the cache folder."""

import shutil
from pathlib import Path

from .programs import ServerError, cached, run


def conda_program(program: str, package: str, version: str) -> Path:
    """Returns the program's path. If it is not installed, its conda-forge package is downloaded once."""

    def download(scratch: Path) -> Path:
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            raise ServerError(f"{program} is not installed; install it, or micromamba, which can download it")
        source = ["--override-channels", "--channel", "conda-forge", f"{package}={version}"]
        run([conda, "create", "--yes", "--quiet", "--prefix", scratch / "programs", *source])
        return scratch / "programs"

    return Path(shutil.which(program) or cached(f"{package}-{version}", download) / "bin" / program)


def debian_program(program: str, package: str) -> Path:
    """Returns the program's path. If it is not installed, this Debian release's package is downloaded once.

    The package is only unpacked, because installing it would start its service.
    """

    def download(scratch: Path) -> Path:
        if shutil.which("apt-get") is None:
            raise ServerError(f"{program} is not installed")
        # Later Debian releases ship the program in a separate package with the program's name.
        has_own_package = run(["apt-cache", "search", "--names-only", f"^{program}$"])
        run(["apt-get", "download", program if has_own_package else package], cwd=scratch)
        run(["dpkg-deb", "--extract", *scratch.glob("*.deb"), scratch / "files"])
        return scratch / "files" / "usr" / "bin"

    return Path(shutil.which(program) or cached(f"debian-{program}", download) / program)
