"""Installs each client in a project of its own outside the checkout, as documented in docs/api.md.

Each function returns the commands that run the credit example and the driver. It installs the
client from the packages in build/clients or, given `git_repository`, from that repository.
"""

import os
import shutil
import sys
from typing import NamedTuple

from deployment import ROOT, TEST_DIRECTORY, run_command

PACKAGES = ROOT / "build/clients"


class Programs(NamedTuple):
    driver: list
    example: list | None = None


def install_go(directory, git_repository=None):
    shutil.copytree(TEST_DIRECTORY / "go", directory / "driver")
    shutil.copytree(ROOT / "client/go/examples/credit", directory / "credit")
    module = "minrisk.invalid/minrisk"
    # Go never refetches a cached version, so this project has a separate module cache.
    # The global cache, which `./dev clients` populates, is the proxy for all other modules.
    cache = run_command("go", "env", "GOMODCACHE").strip()
    settings = {
        "GOMODCACHE": str(directory / ".modules"),
        "GOPROXY": f"file://{PACKAGES}/go,file://{cache}/cache/download",
        "GOSUMDB": "off",
        "GOFLAGS": "-modcacherw -trimpath -buildvcs=false",
        # Go accepts only URLs with a host, so git maps one to the local repository.
        "GOPRIVATE": "git.invalid",
        "GIT_ALLOW_PROTOCOL": "https:file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.file://{git_repository}.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://git.invalid/minrisk",
    }

    def run_go(*arguments):
        run_command("go", *arguments, cwd=directory, env=os.environ | settings)

    run_go("mod", "init", "backend")
    if git_repository:
        replacement = f"-replace={module}=git.invalid/minrisk.git/client/go@main"
        run_go("mod", "edit", f"-require={module}@v0.0.0", replacement)
        run_go("mod", "tidy")
    else:
        run_go("get", module)
    run_go("vet", "./...")
    run_go("build", "-o", "bin/", "./...")
    return Programs([directory / "bin/driver"], [directory / "bin/credit"])


def install_java(directory, git_repository=None):
    """Maven cannot install from a git URL, so the client is built in a clone."""
    maven = ["mvn", "--batch-mode", "--quiet"]
    if git_repository:
        run_command("git", "clone", f"file://{git_repository}", directory / "minrisk")
        run_command(*maven, "-f", directory / "minrisk/client/java", "install", "-Dmaven.test.skip")
    else:
        [jar] = PACKAGES.glob("*.jar")
        run_command(*maven, "org.apache.maven.plugins:maven-install-plugin:3.2.0:install-file",
            f"-Dfile={jar}", cwd=directory)  # fmt: skip
    shutil.copy(TEST_DIRECTORY / "java/pom.xml", directory)
    run_command(*maven, "dependency:copy-dependencies", "-DoutputDirectory=lib", cwd=directory)
    class_path = ["-cp", f"{directory}:{directory}/lib/*"]
    sources = [TEST_DIRECTORY / "java/Driver.java", ROOT / "client/java/examples/Credit.java"]
    run_command("javac", "-Xlint:all", "-Werror", *class_path, "-d", directory, *sources)
    command = ["java", "--enable-native-access=ALL-UNNAMED", *class_path]
    return Programs([*command, "Driver"], [*command, "Credit"])


def install_node(directory, git_repository=None):
    shutil.copy(TEST_DIRECTORY / "node/driver.ts", directory)
    shutil.copy(ROOT / "client/node/examples/credit.ts", directory)
    (directory / "package.json").write_text('{"type": "module"}')
    if git_repository:
        commit = run_command("git", "rev-parse", "HEAD", cwd=git_repository).strip()
        source = f"git+file://{git_repository}#{commit}::path:client/node"
    else:
        [source] = PACKAGES.glob("*.tgz")
    run_command("npm", "install", "--prefer-offline", source, cwd=directory)
    tools = ROOT / "client/node/node_modules"
    flags = ["--strict", "--module", "nodenext", "--typeRoots", tools / "@types", "--types", "node"]
    run_command(tools / ".bin/tsc", *flags, "driver.ts", "credit.ts", cwd=directory)
    return Programs(["node", directory / "driver.js"], ["node", directory / "credit.js"])


def install_python(directory):
    run_command(sys.executable, "-m", "venv", "--without-pip", directory)
    pip = [sys.executable, "-m", "pip", "--python", directory / "bin/python"]
    pinned = ["--constraint", ROOT / "tests/requirements.txt"]
    run_command(*pip, "install", "--no-compile", *pinned, f"{ROOT}/client/python[pandas]")
    return Programs([directory / "bin/python", TEST_DIRECTORY / "python/driver.py"])


def install_cpp(_directory):
    driver = ROOT / "build/release/bin/client_driver"
    return Programs([sys.executable, TEST_DIRECTORY / "cpp/adapter.py", driver])


INSTALLERS = {
    "go": install_go,
    "java": install_java,
    "node": install_node,
    "python": install_python,
    "cpp": install_cpp,
}
